//! Reads a JSON number as an integer, from its digits and with no rounding.

/// A number with no fraction, in the first of these types that holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum WholeNumber {
    U64(u64),
    I64(i64),
    U128(u128),
    I128(i128),
}

impl WholeNumber {
    /// `None` if this JSON value is no number, has a fraction, or needs more than 128 bits.
    pub(super) fn parse(json: &str) -> Option<Self> {
        if !json.starts_with(|first: char| first == '-' || first.is_ascii_digit()) {
            return None;
        }
        let magnitude = magnitude(json.trim_start_matches('-'))?;
        if json.starts_with('-') && magnitude > 0 {
            let value = 0_i128.checked_sub_unsigned(magnitude)?;
            Some(value.try_into().map_or(Self::I128(value), Self::I64))
        } else {
            Some(magnitude.try_into().map_or(Self::U128(magnitude), Self::U64))
        }
    }
}

fn magnitude(unsigned: &str) -> Option<u128> {
    if let Ok(plain) = unsigned.parse() {
        return Some(plain);
    }
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [integer, fraction].concat();
    let significant = digits.trim_end_matches('0');
    if significant.is_empty() {
        return Some(0);
    }
    let point = exponent.parse::<i64>().ok()?.checked_add(integer.len().try_into().ok()?)?;
    // A point that stands before the last significant digit leaves a fraction.
    let zeros = usize::try_from(point).ok()?.checked_sub(significant.len())?;
    let scale = 10_u128.checked_pow(zeros.try_into().ok()?)?;
    significant.parse::<u128>().ok()?.checked_mul(scale)
}

#[cfg(test)]
mod tests {
    use super::WholeNumber::{self, I64, I128, U64, U128};

    #[test]
    fn every_spelling_of_a_whole_number_is_exact() {
        for (json, expected) in [
            ("7", U64(7)),
            ("1.0", U64(1)),
            ("1E+2", U64(100)),
            ("1500e-2", U64(15)),
            ("0.025e3", U64(25)),
            ("-0", U64(0)),
            ("0.0e99999999999999999999", U64(0)),
            ("-1.20e1", I64(-12)),
            ("9007199254740993.0", U64(9_007_199_254_740_993)),
            ("1.8446744073709551615e19", U64(u64::MAX)),
            ("-9223372036854775808.000", I64(i64::MIN)),
            ("1e38", U128(10_u128.pow(38))),
            ("-170141183460469231731687303715884105728.0", I128(i128::MIN)),
        ] {
            assert_eq!(WholeNumber::parse(json), Some(expected), "{json}");
        }
    }

    #[test]
    fn anything_else_is_none() {
        let fractions = ["1.5", "15e-1", "1.00000000000000000001", "1e-400"];
        let too_large = ["4e38", "-2e38", "1e39", "1e9223372036854775807"];
        for json in [fractions, too_large, ["\"1\"", "true", "null", "[1]"]].concat() {
            assert_eq!(WholeNumber::parse(json), None, "{json}");
        }
    }
}
