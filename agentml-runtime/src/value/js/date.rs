//! ECMAScript's date and time format, which both tiers read with this code.

use chrono::{NaiveDate, NaiveTime};

const DAY: i64 = 86_400_000;
const MINUTE: i64 = 60_000;
/// How far a `Date` reaches on either side of 1970.
const MAX_MILLIS: i64 = 100_000_000 * DAY;
/// The calendar repeats after 400 years, which have this many days.
const DAYS_OF_AN_ERA: i64 = 146_097;

/// The milliseconds since 1970. A time without an offset is UTC, so that no machine's zone matters.
pub(crate) fn parse_iso_date(text: &str) -> Option<f64> {
    let mut rest = Rest(text);
    let mut millis = rest.date()?;
    if rest.skip(&['T', 't']) {
        millis += rest.time()?;
        millis -= rest.offset()?;
    }
    (rest.0.is_empty() && millis.abs() <= MAX_MILLIS).then_some(millis as f64)
}

/// What is still to be read.
struct Rest<'a>(&'a str);

impl Rest<'_> {
    fn date(&mut self) -> Option<i64> {
        let year = match self.sign() {
            Some(sign) => sign * self.digits(6).filter(|&year| year > 0 || sign > 0)?,
            None => self.digits(4)?,
        };
        let month = if self.skip(&['-']) { self.digits(2)? } else { 1 };
        let day = if self.skip(&['-']) { self.digits(2)? } else { 1 };
        // chrono has fewer years than a `Date`.
        let first = NaiveDate::from_ymd_opt(year.rem_euclid(400) as i32, month as u32, 1)?;
        let first = first.and_time(NaiveTime::MIN).and_utc().timestamp_millis();
        // As in other engines, 30 February is a day in March.
        let days = year.div_euclid(400) * DAYS_OF_AN_ERA + day - 1;
        (1..=31).contains(&day).then_some(first + days * DAY)
    }

    fn time(&mut self) -> Option<i64> {
        let mut millis = self.hours_and_minutes()?;
        if self.skip(&[':']) {
            millis += self.digits(2).filter(|&seconds| seconds < 60)? * 1000;
            if self.skip(&['.']) {
                millis += self.fraction()?;
            }
        }
        (millis <= DAY).then_some(millis)
    }

    /// In thousandths. Further digits are dropped.
    fn fraction(&mut self) -> Option<i64> {
        let count = self.0.bytes().take_while(u8::is_ascii_digit).count().min(3);
        let thousandths = self.digits(count)? * 10_i64.pow(3 - count as u32);
        self.0 = self.0.trim_start_matches(|letter: char| letter.is_ascii_digit());
        Some(thousandths)
    }

    fn offset(&mut self) -> Option<i64> {
        let Some(sign) = self.sign() else {
            self.skip(&['Z', 'z']);
            return Some(0);
        };
        Some(sign * self.hours_and_minutes().filter(|&millis| millis < DAY)?)
    }

    fn hours_and_minutes(&mut self) -> Option<i64> {
        let hours = self.digits(2).filter(|_| self.skip(&[':']))?;
        Some((hours * 60 + self.digits(2).filter(|&minutes| minutes < 60)?) * MINUTE)
    }

    fn sign(&mut self) -> Option<i64> {
        if self.skip(&['-']) { Some(-1) } else { self.skip(&['+']).then_some(1) }
    }

    fn digits(&mut self, count: usize) -> Option<i64> {
        let (digits, rest) = self.0.split_at_checked(count)?;
        self.0 = rest;
        digits.parse().ok().filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()))
    }

    fn skip(&mut self, any_of: &[char]) -> bool {
        self.0.strip_prefix(any_of).map(|rest| self.0 = rest).is_some()
    }
}
