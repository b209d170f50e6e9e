//! [`Timing`].

use std::time::Duration;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::text::shorten;
use crate::time::millis;

const MAX_CRON_SIZE: usize = 1000;
/// Of the second, minute, hour, day, month and weekday.
const SPANS: [u64; 6] = [60, 60, 24, 31, 12, 7];
const PERIODS: std::ops::RangeInclusive<Duration> =
    Duration::from_secs(1)..=Duration::from_secs(3650 * 86_400);

/// The times of a schedule, in milliseconds since the Unix epoch.
pub(crate) enum Timing {
    Cron { cron: Box<Cron>, zone: TimeZone },
    Every(Duration),
}

impl Timing {
    pub(super) fn of_cron(text: &str, zone: Option<&str>) -> Result<Self, String> {
        if text.len() > MAX_CRON_SIZE {
            return Err(format!("`cron` is longer than {MAX_CRON_SIZE} bytes"));
        }
        let mut fields: Vec<_> = text.split_whitespace().collect();
        if fields.len() == 5 {
            fields.insert(0, "0");
        }
        // Cron would take `*/90` for once an hour.
        if fields.iter().zip(SPANS).any(|(field, span)| longest_step(field) > Some(span)) {
            return Err(
                "`cron` has a step that is longer than its field; use `every` for that".into()
            );
        }
        // When the clocks change, times of day fire once each, and any others keep their pace.
        let names_times_of_day =
            fields.get(1..3).is_some_and(|it| !it.concat().contains(['*', '?']));
        let rule = if names_times_of_day { FixedTimeRule::All } else { FixedTimeRule::NoWildcard };
        let parser = CronParser::builder().fixed_time_rule(rule).build();
        let cron = parser.parse(text.trim()).map_err(|why| {
            format!("`cron`: {why}; write minute, hour, day, month and weekday, as in \"0 9 * * MON-FRI\"")
        })?;
        let find = |name: &str| {
            TimeZone::get(name.trim()).ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
                format!(
                    "there is no time zone `{}`; name one as in \"Europe/Berlin\"",
                    shorten(name, 100)
                )
            })
        };
        Ok(Self::Cron { cron: cron.into(), zone: zone.map_or(Ok(TimeZone::UTC), find)? })
    }

    pub(super) fn of_period(text: &str) -> Result<Self, String> {
        let period = humantime::parse_duration(text.trim()).ok().filter(|it| PERIODS.contains(it));
        period
            .map(Self::Every)
            .ok_or_else(|| "`every` is a duration from 1s to 10 years, such as \"15m\"".into())
    }

    /// Its first time after `now`. A period counts from `last`, so that it does not drift.
    pub(crate) fn next(&self, last: u64, now: u64) -> Option<u64> {
        match self {
            Self::Every(period) => {
                let period = millis(*period);
                Some(last + (now.saturating_sub(last) / period + 1) * period)
            }
            Self::Cron { cron, zone } => {
                let now = Timestamp::from_second((now / 1000).try_into().ok()?).ok()?;
                let next =
                    cron.find_next_occurrence(&now.to_zoned_datetime(zone.clone()), false).ok()?;
                next.timestamp().as_millisecond().try_into().ok()
            }
        }
    }
}

fn longest_step(field: &str) -> Option<u64> {
    field.split(',').filter_map(|part| part.split_once('/')?.1.parse().ok()).max()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::timestamp;

    /// The next firings in Berlin, as days and times in UTC.
    fn firings(cron: &str, after: &str, count: usize) -> Vec<String> {
        let timing = Timing::of_cron(cron, Some("Europe/Berlin")).unwrap();
        let start = after.parse::<Timestamp>().unwrap().as_millisecond() as u64;
        let times = std::iter::successors(Some(start), |last| timing.next(*last, *last + 1));
        times.skip(1).take(count).map(|time| timestamp(time)[8..16].into()).collect()
    }

    #[test]
    fn a_time_that_the_spring_skips_fires_at_the_end_of_the_gap() {
        let start = "2027-03-27T00:00:00Z";
        assert_eq!(firings("30 2 * * *", start, 3), ["27T01:30", "28T01:00", "29T00:30"]);
        assert_eq!(firings("0 9 * * *", start, 2), ["27T08:00", "28T07:00"]);
        assert_eq!(firings("30 2,14 * * *", start, 4)[2..], ["28T01:00", "28T12:30"]);
    }

    #[test]
    fn a_time_that_the_autumn_repeats_fires_once() {
        let start = "2027-10-30T23:00:00Z";
        assert_eq!(firings("30 2 * * *", start, 2), ["31T00:30", "01T01:30"]);
        assert_eq!(firings("30 2,14 * * *", start, 2), ["31T00:30", "31T13:30"]);
        assert_eq!(firings("30 2 * * *", "2027-10-31T01:10:00Z", 1), ["01T01:30"]);
    }

    #[test]
    fn a_stepped_range_of_hours_names_times_of_day() {
        assert_eq!(firings("0 2-22/4 * * *", "2027-03-27T23:00:00Z", 2), ["28T01:00", "28T04:00"]);
        assert_eq!(firings("0 2-22/4 * * *", "2027-10-30T23:00:00Z", 2), ["31T00:00", "31T05:00"]);
    }

    #[test]
    fn a_step_must_fit_its_own_field() {
        for cron in ["*/90 * * * *", "0\t*/36 * * *", "0 0 */45 * *", "0 0 0 1 */18 *"] {
            assert!(Timing::of_cron(cron, None).is_err_and(|why| why.contains("step")), "{cron}");
        }
        assert!(Timing::of_cron("*/45 */45 */12 */15 */6 *", None).is_ok());
    }

    #[test]
    fn an_hourly_schedule_keeps_its_pace_through_both_changes() {
        for (start, day) in [("2027-03-27T23:45:00Z", "28"), ("2027-10-30T23:45:00Z", "31")] {
            let expected = [0, 1, 2].map(|hour| format!("{day}T0{hour}:30"));
            assert_eq!(firings("30 * * * *", start, 3), expected);
        }
    }

    #[test]
    fn a_period_neither_drifts_nor_makes_up_for_what_was_missed() {
        let timing = Timing::of_period("10s").unwrap();
        assert_eq!(timing.next(5000, 5300), Some(15_000));
        assert_eq!(timing.next(5000, 95_000), Some(105_000));
    }

    #[test]
    fn fuzz_timings() {
        crate::fuzz::run(&["0 */5 2,14 L 1-12 MON#2", "@daily", "1h 15m"], |input| {
            const NOW: u64 = 1_806_197_400_000;
            let text = String::from_utf8_lossy(input);
            let timing =
                Timing::of_cron(&text, Some("Europe/Berlin")).or_else(|_| Timing::of_period(&text));
            timing
                .inspect(|timing| assert!(timing.next(0, NOW).is_none_or(|next| next > NOW)))
                .is_ok()
        });
    }
}
