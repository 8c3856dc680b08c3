//! Choosing among tokens.

use super::draft::Choice;

pub(super) struct Sampler {
    temperature: f32,
    random: fastrand::Rng,
}

impl Sampler {
    /// With no temperature, it always takes the likeliest.
    pub(super) fn new(temperature: Option<f64>, seed: u64) -> Self {
        Self {
            temperature: temperature.unwrap_or(0.0) as f32,
            random: fastrand::Rng::with_seed(seed),
        }
    }

    /// `choices` must not be empty.
    pub(super) fn choose(&mut self, choices: &[Choice]) -> Choice {
        // The highest score under Gumbel noise is a draw from their softmax.
        let mut noise = || match self.temperature > 0.0 {
            true => -self.temperature * (-self.random.f32().ln()).ln(),
            false => 0.0,
        };
        let noisy = choices.iter().map(|choice| (choice.likelihood + noise(), *choice));
        noisy.max_by(|(a, _), (b, _)| a.total_cmp(b)).expect("there is a choice").1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_drawn_as_often_as_its_chance_at_that_temperature() {
        let choices = [(0, 0.9f32), (1, 0.1)]
            .map(|(token, chance)| Choice { token, likelihood: chance.ln() });
        for (temperature, expected) in
            [(None, 0..1), (Some(1.0), 900..1100), (Some(2.0), 2350..2650)]
        {
            let mut sampler = Sampler::new(temperature, 1);
            let rarer: u32 = (0..10_000).map(|_| sampler.choose(&choices).token).sum();
            assert!(expected.contains(&rarer), "{temperature:?}: {rarer}");
        }
    }
}
