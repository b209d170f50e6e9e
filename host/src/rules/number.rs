//! The values that servers can take a JSON number for.

use cel::common::types::{CelDouble, CelInt, CelUInt};
use cel::common::value::Val;

/// Most servers round a number to the nearest double, and some keep all of its digits. Where that
/// differs, a rule must come to one answer under each of these.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Nearest,
    /// A whole number as it is written, and any other as the double below the nearest.
    Below,
    /// Likewise, with the double above.
    Above,
}

pub(super) struct Number {
    nearest: f64,
    written: Decimal,
}

impl Number {
    /// `text` is a JSON number.
    pub(super) fn new(text: &str) -> Self {
        // Adding zero turns -0 into 0.
        let nearest = text.parse::<f64>().unwrap_or(f64::NAN) + 0.0;
        Self { nearest, written: Decimal::new(text) }
    }

    /// Whether a double loses nothing of it.
    pub(super) fn has_one_reading(&self) -> bool {
        const LARGEST_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;
        self.nearest.abs() <= LARGEST_SAFE_INTEGER
            && self.written == Decimal::new(&format!("{:e}", self.nearest))
    }

    pub(super) fn value(&self, reading: Reading) -> Box<dyn Val> {
        if reading == Reading::Nearest || self.has_one_reading() {
            return Box::new(CelDouble::from(self.nearest));
        }
        let whole = self.written.whole_number();
        if let Some(signed) = whole.and_then(|whole| i64::try_from(whole).ok()) {
            return Box::new(CelInt::from(signed));
        }
        if let Some(unsigned) = whole.and_then(|whole| u64::try_from(whole).ok()) {
            return Box::new(CelUInt::from(unsigned));
        }
        let beside = if reading == Reading::Below {
            self.nearest.next_down()
        } else {
            self.nearest.next_up()
        };
        Box::new(CelDouble::from(beside))
    }
}

/// `digits` times ten to the `exponent`, in the one form that all spellings of it share.
#[derive(Default, PartialEq)]
struct Decimal {
    is_negative: bool,
    /// With no zero at either end.
    digits: String,
    exponent: i64,
}

impl Decimal {
    fn new(text: &str) -> Self {
        let unsigned = text.trim_start_matches('-');
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all_digits = [whole, fraction].concat();
        let without_last_zeros = all_digits.trim_end_matches('0');
        let digits = without_last_zeros.trim_start_matches('0');
        if digits.is_empty() {
            return Self::default();
        }
        let shift = without_last_zeros.len() as i64 - whole.len() as i64;
        Self {
            is_negative: text.starts_with('-'),
            digits: digits.to_owned(),
            // One that does not fit is far beyond any double, whatever its sign.
            exponent: exponent.parse().unwrap_or(i64::MAX).saturating_sub(shift),
        }
    }

    fn whole_number(&self) -> Option<i128> {
        let scale = 10_i128.checked_pow(self.exponent.try_into().ok()?)?;
        let size = self.digits.parse::<i128>().ok()?.checked_mul(scale)?;
        Some(if self.is_negative { -size } else { size })
    }
}
