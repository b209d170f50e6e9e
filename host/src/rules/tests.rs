use std::time::Duration;

use rand::rngs::ChaCha8Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::*;
use crate::json::Json;

fn list(rules: Value) -> Result<RuleList, String> {
    serde_json::from_value(rules).map_err(|why| why.to_string())
}

fn judged(server: &RuleList, grant: &RuleList, tool: &str, arguments: &str) -> String {
    let caller = Caller { tool, tenant: "acme", user: "ada", pack: "" };
    let lists = [("server", server), ("grant", grant)];
    let budget = Budget::new(Duration::from_secs(10));
    match judge(lists, caller, &Json::new(arguments).unwrap(), &budget) {
        Ok(None) => "no".into(),
        Ok(Some(Judgement { failure: Some(why), .. })) => format!("failed: {why}"),
        Ok(Some(Judgement { action, rule, .. })) => format!("{action:?} by {rule}"),
        Err(unclear) => format!("unclear: {unclear}"),
    }
}

/// "yes", "no", "failed" or "unclear".
fn answer(when: &str, arguments: &str) -> String {
    let rules = list(json!([{ "when": when, "then": "ask" }])).unwrap();
    let judged = judged(&rules, &RuleList::default(), "pay", arguments);
    judged.split([' ', ':']).next().unwrap().replace("Ask", "yes")
}

#[test]
fn conditions_read_arguments_as_a_server_would() {
    for (when, arguments, expected) in [
        ("args.n > 500", r#"{"n":500.5}"#, "yes"),
        ("args.n > 500", r#"{"n":5e2}"#, "no"),
        ("args.n > 500", r#"{"n":1e400}"#, "yes"),
        ("args.n > 500", r#"{"n":18446744073709551617}"#, "yes"),
        ("args.n > 500", r#"{"n":0.10000000000000001}"#, "no"),
        ("args.n > 500", r#"{"n":500.00000000000000001}"#, "failed"),
        ("args.n > 0", r#"{"n":1e-400}"#, "failed"),
        ("args.n > 0", r#"{"n":1e-99999999999999999999}"#, "failed"),
        ("args.n == 9007199254740993", r#"{"n":9007199254740993}"#, "yes"),
        ("args.n == 9007199254740992", r#"{"n":9007199254740993}"#, "failed"),
        ("args.n == 9007199254740993", r#"{"n":9007199254740992}"#, "failed"),
        ("string(args.n) == '0'", r#"{"n":-0.0}"#, "yes"),
        ("args.n * 2 + args.m / 2 - 1 == 6.5", r#"{"n":3,"m":3}"#, "yes"),
        ("args.n % 2 == 1 && 7 / 2 == 3", r#"{"n":3}"#, "yes"),
        ("args.n in [1, 2]", r#"{"n":2.0}"#, "yes"),
        ("args.n > 500", r#"{"n":"600"}"#, "failed"),
        ("args.n == 600", r#"{"n":"600"}"#, "failed"),
        ("args.role == 'admin'", r#"{"role":["admin"]}"#, "failed"),
        ("args.role == 'admin'", r#"{"role":{"admin":1}}"#, "failed"),
        ("args.role in ['admin']", r#"{"role":["admin"]}"#, "failed"),
        ("args.role == {'a': 1}", r#"{"role":[1,2]}"#, "failed"),
        ("args.a / args.b > 500", r#"{"a":0,"b":0}"#, "failed"),
        ("args.n != true", r#"{"n":1}"#, "failed"),
        ("args.n in [600]", r#"{"n":"600"}"#, "failed"),
        ("600 in args.l", r#"{"l":["600",1]}"#, "failed"),
        ("600 in args.l", r#"{"l":["x",600]}"#, "yes"),
        ("args.n in [600, null]", r#"{"n":"600"}"#, "failed"),
        ("args.l == [600]", r#"{"l":["600"]}"#, "failed"),
        ("args.l == [600]", r#"{"l":[600,1]}"#, "no"),
        ("args.o == {'a': [1]}", r#"{"o":{"a":["1"]}}"#, "failed"),
        ("args.o == {'a': 1}", r#"{"o":{"b":1}}"#, "no"),
        ("args.o == {'a': 1}", r#"{"o":{"A":1}}"#, "unclear"),
        ("['force'].exists(k, k in args)", r#"{"Force":1}"#, "unclear"),
        ("args.exists(k, k == 'force')", r#"{"Force":1}"#, "unclear"),
        ("args.name == 'x'", r#"{"name":"y","o":{"Name":1}}"#, "no"),
        ("args.o.name == 'x'", r#"{"o":{"Name":1}}"#, "unclear"),
        ("double(args.n) > 500", r#"{"n":"NaN"}"#, "failed"),
        ("double(args.n) > 500", r#"{"n":"6e2"}"#, "yes"),
        ("matches(args.to, 'b') && args.to.replace('a', 'c') == 'cb'", r#"{"to":"ab"}"#, "yes"),
        ("args.n != null", r#"{"n":"600"}"#, "yes"),
        ("type(args.n) == string", r#"{"n":1}"#, "no"),
        ("args.n > 500", "{}", "failed"),
        ("args.n", r#"{"n":1}"#, "failed"),
        ("has(args.n) && args.n > 500", "{}", "no"),
        ("'n' in args", "{}", "no"),
        ("has(args.n) && args.n > 500", r#"{"N":600}"#, "unclear"),
        ("'size' in args", r#"{"ſize":600}"#, "unclear"),
        ("true", r#"{"a":{"n":1,"\u006e":2}}"#, "unclear"),
        ("true", r#"{"a":[{"k":1,"K":2}]}"#, "unclear"),
        ("args.to.lowerAscii().matches('^a.*@x$')", r#"{"to":"Ada@X"}"#, "yes"),
        ("args.l.map(x, x * 2).filter(x, x > 2) == [4]", r#"{"l":[1,2]}"#, "yes"),
        ("args.l.exists_one(x, x == 1)", r#"{"l":[1,2]}"#, "yes"),
        ("[tool, tenant, user + pack] == ['pay', 'acme', 'ada']", "{}", "yes"),
    ] {
        assert_eq!(answer(when, arguments), expected, "{when} of {arguments}");
    }
}

#[test]
fn the_first_match_of_each_list_counts_and_the_stricter_wins() {
    let server = list(json!([
        { "tool": "pay", "when": "args.n < 10", "then": "allow" },
        { "tool": "pay*", "then": "ask" },
    ]));
    let grant = list(json!([{ "when": "args.n == 5", "then": "deny" }, { "then": "allow" }]));
    let [server, grant] = [server.unwrap(), grant.unwrap()];
    let of = |tool, n| judged(&server, &grant, tool, &format!(r#"{{"n":{n}}}"#));
    assert_eq!(of("pay", 1), "Allow by rule 1 of the server");
    assert_eq!(of("pay", 5), "Deny by rule 1 of the grant");
    assert_eq!(of("pay", 50), "Ask by rule 2 of the server");
    assert_eq!(of("PAY", 1), "Ask by rule 2 of the server");
    assert_eq!(of("look", 1), "Allow by rule 2 of the grant");
    assert_eq!([server.may_ask("pay"), server.may_ask("look")], [true, false]);
}

#[test]
fn a_costly_condition_or_huge_arguments_deny() {
    let numbers = |count| json!({ "l": vec![0; count] }).to_string();
    assert_eq!(answer("args.l.all(a, args.l.all(b, a == b))", &numbers(2000)), "failed");
    assert_eq!(answer("args.l.all(a, a == 0)", &numbers(2000)), "yes");
    let addresses = json!({ "to": vec!["ada@example.com"; 500] }).to_string();
    assert_eq!(
        answer(r"args.to.all(it, it.matches(r'^[\w.]{1,64}@example\.com$'))", &addresses),
        "yes"
    );
    assert_eq!(answer("true", &numbers(250_000)), "unclear");
}

#[test]
fn what_would_escape_the_checks_or_take_much_memory_is_refused() {
    for (when, named) in [
        ("args.?n.optMap(n, n == 600).orValue(false)", "optMap"),
        ("args.l.exists(x, x.optFlatMap(n, n).hasValue())", "optFlatMap"),
        ("args.l.map(x, x.split('')).size() > 1", "split"),
    ] {
        let refusal = list(json!([{ "when": when, "then": "deny" }])).unwrap_err();
        assert!(refusal.contains(named), "{refusal}");
    }
    let climbs =
        |path: String| answer("'..' in args.path.split('/')", &json!({ "path": path }).to_string());
    assert_eq!(climbs("a/../b".into()), "yes");
    assert_eq!(climbs("/".repeat(250_001)), "failed");
}

#[test]
fn a_wrong_condition_is_refused_with_its_fix() {
    for (when, problem) in [
        ("args.n >", "is not CEL at column"),
        ("", "is not CEL"),
        ("amount > 5", "write `args.amount`"),
        ("arg.n > 5", "write `args`"),
        ("args.l.all(x, y > 5)", "has `y`"),
        ("args.to.beginsWith('a')", "calls `beginsWith`"),
        ("args.to.matches('(')", "unclosed group"),
        ("args.a.replace('a', args.b) == ''", "not written out"),
        ("args.a.indexOf(args.b) > 0", "not written out"),
        ("args.a.matches(args.b)", "not written out"),
        ("args.l.map(x, args.s) == []", "in what a `map` makes"),
        ("args.l.all(x, args.l.map(y, x) == [])", "in what a `map` makes"),
        ("args.n + 1", "true or false"),
        (&format!("{}true{}", "(".repeat(5000), ")".repeat(5000)), "is not CEL"),
        (&format!("1{} > 0", "+1".repeat(5000)), "is not CEL"),
        (&format!("args{}", ".a".repeat(5000)), "is not CEL"),
    ] {
        let why = list(json!([{ "when": when, "then": "ask" }])).unwrap_err();
        assert!(why.contains(problem), "{why}");
    }
}

/// Writes a value in one of its many ways. Its numbers are whole, and stand for hundredths.
fn spell(value: &Value, random: &mut ChaCha8Rng) -> String {
    let text = match value {
        Value::Number(hundredths) => {
            let hundredths = hundredths.as_i64().unwrap();
            let sign = if hundredths < 0 || hundredths == 0 && random.random() { "-" } else { "" };
            let zeros = random.random_range(0..30);
            let digits = format!("{:0>40}{}", hundredths.abs(), "0".repeat(zeros));
            let decimals = random.random_range(0..35);
            let (whole, fraction) = digits.split_at(digits.len() - decimals);
            let whole = format!("{:0>1}", whole.trim_start_matches('0'));
            let point = if fraction.is_empty() { "" } else { "." };
            match decimals as i64 - zeros as i64 - 2 {
                0 => format!("{sign}{whole}{point}{fraction}"),
                exponent if random.random() => format!("{sign}{whole}{point}{fraction}e{exponent}"),
                exponent => format!("{sign}{whole}{point}{fraction}E{exponent:+04}"),
            }
        }
        Value::String(text) => {
            let escaped = |c: char| -> String {
                c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04X}")).collect()
            };
            let chars = text.chars().map(|c| if random.random() { c.into() } else { escaped(c) });
            format!("\"{}\"", chars.collect::<String>())
        }
        Value::Array(elements) => {
            format!("[{}]", Vec::from_iter(elements.iter().map(|it| spell(it, random))).join(","))
        }
        Value::Object(members) => {
            let mut members: Vec<_> = members
                .iter()
                .map(|(key, it)| format!("{}:{}", spell(&json!(key), random), spell(it, random)))
                .collect();
            members.shuffle(random);
            format!("{{{}}}", members.join(","))
        }
        other => other.to_string(),
    };
    let mut space = || *["", " ", "\n\t", "\r\n  "].choose(random).unwrap();
    format!("{}{text}{}", space(), space())
}

#[test]
fn spacing_key_order_escapes_and_number_spellings_never_change_an_answer() {
    let mut random = ChaCha8Rng::seed_from_u64(7);
    for _ in 0..300 {
        let amounts = [0, 1, -50_000, 49_999, 50_000, 50_001, random.random_range(-99_999..99_999)];
        let [amount, price] = [(); 2].map(|()| *amounts.choose(&mut random).unwrap());
        let to = *["ada", "adá", "a/😀"].choose(&mut random).unwrap();
        let value =
            json!({ "amount": amount, "to": to, "items": [{ "price": price, "ok": true }] });
        for (when, expected) in [
            ("args.amount > 500", amount > 50_000),
            ("args.amount == 500", amount == 50_000),
            ("args.amount in [0, -500]", [0, -50_000].contains(&amount)),
            ("string(args.amount) == '500'", amount == 50_000),
            ("args.items.exists(it, it.price * 2 >= 1000 && it.ok)", price >= 50_000),
            ("args['to'] == 'a/😀' || args.to.endsWith('á')", to != "ada"),
        ] {
            let text = spell(&value, &mut random);
            assert_eq!(
                answer(when, &text),
                if expected { "yes" } else { "no" },
                "{when} of {text}"
            );
        }
    }
}

#[test]
fn fuzz_conditions() {
    let seeds = [
        "has(args.n) && args.n * 2 > 5e2 || tool in ['a']",
        "args.l.exists(x, x.split('/')[0].matches('^a'))",
    ];
    crate::fuzz::run(&seeds, |input| {
        let rule = json!([{ "when": String::from_utf8_lossy(input), "then": "ask" }]);
        let Ok(rules) = list(rule) else { return false };
        judged(&rules, &RuleList::default(), "pay", r#"{"n":300,"l":["é/b",1,null],"o":{"a":[]}}"#);
        true
    });
}

#[test]
fn fuzz_arguments_under_rules() {
    static RULES: std::sync::LazyLock<RuleList> = std::sync::LazyLock::new(|| {
        list(json!([{ "when": "args.n > 500 || 600 in args.l", "then": "deny" }])).unwrap()
    });
    crate::fuzz::run(&[r#"{"\u006e":5.00000000000000001e2,"l":["x",{"N":1e400}]}"#], |input| {
        let Ok(arguments) = Json::new(String::from_utf8_lossy(input)) else { return false };
        // The policy refuses these before any rule sees them.
        if !arguments.is_object() || arguments.is_deeper_than(Json::MAX_DEPTH) {
            return false;
        }
        let verdict = judged(&RULES, &RuleList::default(), "pay", arguments.as_str());
        let is_large = arguments.field::<f64>("n").is_some_and(|n| n > 500.0);
        assert!(!is_large || verdict != "no", "{arguments} got through");
        true
    });
}
