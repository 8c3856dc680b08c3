//! The cost of the programs that a benchmark runs.

use std::fs;

/// The user and system time of the children that have ended. Only Linux gives it here; elsewhere it is NaN.
pub(crate) fn children_cpu() -> f64 {
    const TICKS_A_SECOND: f64 = 100.0;
    let Ok(status) = fs::read_to_string("/proc/self/stat") else { return f64::NAN };
    // `cutime` and `cstime` are the 14th and 15th fields after the program's name.
    let fields = status.rsplit_once(") ").unwrap().1.split(' ').skip(13).take(2);
    fields.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_A_SECOND
}
