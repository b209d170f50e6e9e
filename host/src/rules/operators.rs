//! CEL's environment, and the operators that rules have in place of CEL's own.
//!
//! In CEL `"600" == 600` is false, though many servers would convert the string, so here it is an
//! error. And in CEL `args.amount * 2` is an error, since a JSON number is a double, so here it works.

use std::sync::{Arc, LazyLock};

use cel::common::ast::operators;
use cel::common::functions::Function;
use cel::common::types::{CelBool, CelDouble, CelInt, CelUInt, DYN_TYPE, Kind};
use cel::common::value::{CowVal, Val};
use cel::{Env, ExecutionError, RuntimeOptions, extensions};

/// Over all the lists that one condition walks.
const MAX_ITERATIONS: u64 = 100_000;

type Outcome<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

/// Each operator, and the name and the function that it has here. No condition can spell those names.
const REPLACED: [(&str, &str, Function); 8] = [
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
    environment.into()
});

/// The name of the function that stands in for an operator.
pub(super) fn replacement_of(operator: &str) -> Option<&'static str> {
    REPLACED.iter().find(|(replaced, ..)| *replaced == operator).map(|(_, name, _)| *name)
}

fn equals(operands: &[CowVal<'_, '_>]) -> Result<bool, ExecutionError> {
    match operands {
        [left, right] if are_comparable(&**left, &**right) => Ok(left.equals(&**right)),
        _ => Err(no_overload("==", operands)),
    }
}

fn is_in(operands: &[CowVal<'_, '_>]) -> Result<bool, ExecutionError> {
    let wrong_types = || no_overload("in", operands);
    let [wanted, container] = operands else { return Err(wrong_types()) };
    let mut elements = container.as_iterable().ok_or_else(wrong_types)?.iter();
    let mut is_empty = true;
    while let Some(element) = elements.next() {
        if are_comparable(&**wanted, element) {
            return container.as_container().ok_or_else(wrong_types)?.contains(&**wanted);
        }
        is_empty = false;
    }
    if is_empty { Ok(false) } else { Err(wrong_types()) }
}

fn are_comparable(left: &dyn Val, right: &dyn Val) -> bool {
    let kinds = [left.get_type().kind(), right.get_type().kind()];
    kinds[0] == kinds[1]
        || kinds.contains(&Kind::NullType)
        || as_double(left).and(as_double(right)).is_some()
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
        return Ok(CowVal::owned(CelDouble::from(on_doubles(left, right))));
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
