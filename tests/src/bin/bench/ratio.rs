//! [`Ratio`]: one contender over another, and whether that meets a target.

/// The median of the rounds' ratios, with the range that holds the true median 19 times in 20.
pub struct Ratio {
    median: f64,
    low: f64,
    high: f64,
}

impl Ratio {
    /// Pairs each round with the one that was measured next to it.
    pub fn of(ours: &[f64], theirs: &[f64]) -> Self {
        assert_eq!(ours.len(), theirs.len(), "the contenders took turns");
        let mut ratios: Vec<f64> = ours.iter().zip(theirs).map(|(ours, it)| ours / it).collect();
        ratios.sort_by(f64::total_cmp);
        // The sign test, which assumes nothing of how the rounds are distributed.
        let count = ratios.len() as f64;
        let rank = ((count + 1.0) / 2.0 - 0.98 * count.sqrt()).max(1.0) as usize;
        Self {
            median: ratios[ratios.len() / 2],
            low: ratios[rank - 1],
            high: ratios[ratios.len() - rank],
        }
    }

    pub fn at_most(&self, what: &str, target: f64) {
        self.report(what, &format!("at most {target}"), |ratio| ratio <= target);
    }

    pub fn at_least(&self, what: &str, target: f64) {
        self.report(what, &format!("at least {target}"), |ratio| ratio >= target);
    }

    fn report(&self, what: &str, target: &str, meets: impl Fn(f64) -> bool) {
        let Self { median, low, high } = *self;
        let verdict = match (meets(low), meets(high)) {
            (true, true) => "met",
            (false, false) => "MISSED",
            _ => "TOO CLOSE TO TELL",
        };
        println!(
            "  {what}: {median:.2} ({low:.2} to {high:.2}), for a target of {target}: {verdict}"
        );
    }
}
