//! CEL's environment, and the operators that rules have in place of CEL's own.
//!
//! In CEL `"600" == 600` is false, though many servers would convert the string, so here it is an
//! error. And in CEL `args.amount * 2` is an error, since a JSON number is a double, so here it works.

use std::sync::{Arc, LazyLock, Mutex};

use cel::common::ast::operators;
use cel::common::functions::Function;
use cel::common::types::{CelBool, CelDouble, CelInt, CelString, CelUInt, DYN_TYPE, Kind};
use cel::common::value::{CowVal, Val};
use cel::{Env, ExecutionError, RuntimeOptions, extensions};
use hashlink::LruCache;
use regex::Regex;

use crate::sync::lock;

/// Over all the lists that one condition walks.
const MAX_ITERATIONS: u64 = 100_000;

const MAX_KEPT_REGEXES: usize = 1000;

/// The function that `double` is wrapped in, since `double("NaN") > 500` would be false.
pub(super) const NOT_NAN: &str = "double()";

/// The function that the text of a `split` is wrapped in, since each of its bytes may become a value.
pub(super) const SPLITTABLE: &str = "split()";
const MAX_SPLIT_SIZE: usize = 250_000;

type Outcome<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

/// Each operator, and the name and the function that it has here. No condition can spell those names.
const REPLACED: [(&str, &str, Function); 9] = [
    ("matches", "matches()", |operands| matches(&operands).map(boolean)),
    (operators::EQUALS, "==", |operands| equals(&operands).map(boolean)),
    (operators::NOT_EQUALS, "!=", |operands| equals(&operands).map(|it| boolean(!it))),
    (operators::IN, "in", |operands| is_in(&operands).map(boolean)),
    (operators::ADD, "+", |it| calculate("+", it, |a, b| a + b, |a, b| Some(a.as_adder()?.add(b)))),
    (operators::SUBSTRACT, "-", |it| {
        calculate("-", it, |a, b| a - b, |a, b| Some(a.as_subtractor()?.sub(b)))
    }),
    (operators::MULTIPLY, "*", |it| {
        calculate("*", it, |a, b| a * b, |a, b| Some(a.as_multiplier()?.mul(b)))
    }),
    (operators::DIVIDE, "/", |it| {
        calculate("/", it, |a, b| a / b, |a, b| Some(a.as_divider()?.div(b)))
    }),
    (operators::MODULO, "%", |it| {
        calculate("%", it, |a, b| a % b, |a, b| Some(a.as_modder()?.modulo(b)))
    }),
];

pub(super) static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    environment.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    environment.add_library(extensions::Strings::default()).expect("its names are new");
    for (_, name, function) in REPLACED {
        let added = environment.add_overload(name, name, vec![DYN_TYPE, DYN_TYPE], function);
        added.expect("its name is new");
    }
    for (name, guard) in [(NOT_NAN, not_nan as Function), (SPLITTABLE, splittable)] {
        environment.add_overload(name, name, vec![DYN_TYPE], guard).expect("its name is new");
    }
    environment.into()
});

/// The name of the function that stands in for an operator.
pub(super) fn replacement_of(operator: &str) -> Option<&'static str> {
    REPLACED.iter().find(|(replaced, ..)| *replaced == operator).map(|(_, name, _)| *name)
}

/// CEL's own `matches` would compile its pattern for each use.
pub(super) fn regex(pattern: &str) -> Result<Arc<Regex>, regex::Error> {
    static KEPT: LazyLock<Mutex<LruCache<String, Arc<Regex>>>> =
        LazyLock::new(|| Mutex::new(LruCache::new(MAX_KEPT_REGEXES)));
    if let Some(kept) = lock(&KEPT).get(pattern) {
        return Ok(kept.clone());
    }
    let compiled = Arc::new(Regex::new(pattern)?);
    lock(&KEPT).insert(pattern.to_owned(), compiled.clone());
    Ok(compiled)
}

fn matches(operands: &[CowVal<'_, '_>]) -> Result<bool, ExecutionError> {
    let text = |index: usize| Some(operands.get(index)?.downcast_ref::<CelString>()?.inner());
    let is_match = || Some(regex(text(1)?).ok()?.is_match(text(0)?));
    is_match().ok_or_else(|| no_overload("matches", operands))
}

fn not_nan<'b, 'v>(mut operands: Vec<CowVal<'b, 'v>>) -> Outcome<'b, 'v> {
    let number = operands.pop().filter(|it| as_double(&**it).is_some_and(|it| !it.is_nan()));
    number.ok_or_else(|| ExecutionError::function_error("double", "not a number"))
}

fn splittable<'b, 'v>(mut operands: Vec<CowVal<'b, 'v>>) -> Outcome<'b, 'v> {
    let is_short = |text: &CelString<'_>| text.inner().len() <= MAX_SPLIT_SIZE;
    let text = operands.pop().filter(|it| it.downcast_ref::<CelString>().is_some_and(is_short));
    text.ok_or_else(|| ExecutionError::function_error("split", "not text, or too long"))
}

fn equals(operands: &[CowVal<'_, '_>]) -> Result<bool, ExecutionError> {
    let [left, right] = operands else { return Err(no_overload("==", operands)) };
    are_equal(&**left, &**right).ok_or_else(|| no_overload("==", operands))
}

fn is_in(operands: &[CowVal<'_, '_>]) -> Result<bool, ExecutionError> {
    let wrong_types = || no_overload("in", operands);
    let [wanted, container] = operands else { return Err(wrong_types()) };
    if let [Kind::String, Kind::Map] = [wanted, container].map(|it| it.get_type().kind()) {
        return container.as_container().ok_or_else(wrong_types)?.contains(&**wanted);
    }
    let mut is_unclear = false;
    for element in elements(&**container).ok_or_else(wrong_types)? {
        match are_equal(&**wanted, element) {
            Some(true) => return Ok(true),
            compared => is_unclear |= compared.is_none(),
        }
    }
    if is_unclear { Err(wrong_types()) } else { Ok(false) }
}

/// `None` if the answer hangs on two values of different types, neither of them null.
fn are_equal(left: &dyn Val, right: &dyn Val) -> Option<bool> {
    let parts: Vec<_> = match [left, right].map(|it| it.get_type().kind()) {
        _ if left.equals(right) => return Some(true),
        [Kind::List, Kind::List] | [Kind::Map, Kind::Map]
            if size(left).zip(size(right)).is_some_and(|(a, b)| a != b) =>
        {
            return Some(false);
        }
        [Kind::List, Kind::List] => elements(left)?
            .zip(elements(right)?)
            .map(|(left, right)| are_equal(left, right))
            .collect(),
        [Kind::Map, Kind::Map] => {
            let compare = |key| match (left.as_indexer()?.get(key), right.as_indexer()?.get(key)) {
                (Ok(left), Ok(right)) => are_equal(&*left, &*right),
                _ => Some(false),
            };
            elements(left)?.map(compare).collect()
        }
        [Kind::NullType, _] | [_, Kind::NullType] => return Some(false),
        [one, other] if one == other => return Some(false),
        _ => return as_double(left).and(as_double(right)).map(|_| false),
    };
    parts.contains(&Some(false)).then_some(false)
}

fn size(container: &dyn Val) -> Option<i64> {
    Some(*container.as_sizer()?.size().inner())
}

/// Those of a list, or the keys of a map.
fn elements<'b, 'v>(
    container: &'b (dyn Val + 'v),
) -> Option<impl Iterator<Item = &'b (dyn Val + 'v)>> {
    let mut each = container.as_iterable()?.iter();
    Some(std::iter::from_fn(move || each.next()))
}

/// Calculates with doubles if one of two numbers is a double, and otherwise as CEL does.
fn calculate<'b, 'v>(
    name: &str,
    operands: Vec<CowVal<'b, 'v>>,
    on_doubles: fn(f64, f64) -> f64,
    as_cel_does: impl for<'a> Fn(&'a (dyn Val + 'v), &(dyn Val + 'v)) -> Option<Outcome<'a, 'v>>,
) -> Outcome<'b, 'v> {
    let [left, right] = &operands[..] else { return Err(no_overload(name, &operands)) };
    let has_double = operands.iter().any(|it| it.get_type().kind() == Kind::Double);
    if has_double && let Some((left, right)) = as_double(&**left).zip(as_double(&**right)) {
        return not_nan(vec![CowVal::owned(CelDouble::from(on_doubles(left, right)))]);
    }
    let result = as_cel_does(&**left, &**right).ok_or_else(|| no_overload(name, &operands))?;
    Ok(CowVal::Owned(result?.into_owned()))
}

fn as_double(value: &dyn Val) -> Option<f64> {
    let double = value.downcast_ref::<CelDouble>().map(|it| *it.inner());
    let signed = || value.downcast_ref::<CelInt>().map(|it| *it.inner() as f64);
    let unsigned = || value.downcast_ref::<CelUInt>().map(|it| *it.inner() as f64);
    double.or_else(signed).or_else(unsigned)
}

fn boolean<'b, 'v>(flag: bool) -> CowVal<'b, 'v> {
    CowVal::owned(CelBool::from(flag))
}

fn no_overload(name: &str, operands: &[CowVal<'_, '_>]) -> ExecutionError {
    let types = operands.iter().map(|it| it.get_type().name().to_owned());
    ExecutionError::no_such_overload(name, types.collect())
}
