//! Reading the parts of a network by their names in either format.

use candle_core::Result as CandleResult;

use super::math::{add, normalise};
use super::matrix::Matrix;
use crate::design::{Design, Family};
use crate::error::Error;
use crate::tensors::{Format, Tensors};

/// A part's name in safetensors, and in GGUF.
pub(super) type Name = (&'static str, &'static str);

/// The parts of one layer, or those outside any.
#[derive(Clone, Copy)]
pub(super) struct Parts<'a> {
    pub(super) design: &'a Design,
    pub(super) tensors: &'a Tensors,
    pub(super) layer: Option<usize>,
}

pub(super) struct Linear {
    matrix: Matrix,
    bias: Option<Vec<f32>>,
}

pub(super) struct Norm {
    weights: Vec<f32>,
    epsilon: f32,
}

impl Parts<'_> {
    fn name(&self, (safetensors, gguf): Name, kind: &str) -> String {
        match (self.tensors.format, self.layer) {
            (Format::Safetensors, None) => format!("{safetensors}.{kind}"),
            (Format::Safetensors, Some(layer)) => {
                format!("model.layers.{layer}.{safetensors}.{kind}")
            }
            (Format::Gguf, None) => format!("{gguf}.{kind}"),
            (Format::Gguf, Some(layer)) => format!("blk.{layer}.{gguf}.{kind}"),
        }
    }

    /// With its last layers left out, a model would run and write nonsense.
    pub(super) fn refuse_surplus_layer(&self) -> Result<(), Error> {
        let name = self.name(("self_attn.q_proj", "attn_q"), "weight");
        let layers = self.design.sizes.layers;
        match self.tensors.has(&name) {
            true => Err(self
                .tensors
                .blame(format!("it has `{name}`, but the model's settings give {layers} layers"))),
            false => Ok(()),
        }
    }

    pub(super) fn matrix(&self, name: Name, rows: usize, columns: usize) -> Result<Matrix, Error> {
        Matrix::read(self.tensors.get(&self.name(name, "weight"), &[rows, columns])?)
    }

    pub(super) fn linear(&self, name: Name, rows: usize, columns: usize) -> Result<Linear, Error> {
        let bias = Some(self.name(name, "bias")).filter(|bias| self.tensors.has(bias));
        let bias = bias.map(|bias| self.tensors.get(&bias, &[rows])?.numbers()).transpose()?;
        Ok(Linear { matrix: self.matrix(name, rows, columns)?, bias })
    }

    pub(super) fn norm(&self, name: Name, width: usize) -> Result<Norm, Error> {
        let mut weights = self.tensors.get(&self.name(name, "weight"), &[width])?.numbers()?;
        // Gemma stores these as differences from 1, which a conversion to GGUF has added already.
        if (self.design.family, self.tensors.format) == (Family::Gemma3, Format::Safetensors) {
            weights.iter_mut().for_each(|weight| *weight += 1.0);
        }
        Ok(Norm { weights, epsilon: self.design.epsilon })
    }
}

impl Linear {
    pub(super) fn apply(&self, tokens: &[f32]) -> CandleResult<Vec<f32>> {
        let mut products = self.matrix.apply(tokens)?;
        if let Some(bias) = &self.bias {
            products.chunks_exact_mut(bias.len()).for_each(|token| add(token, bias));
        }
        Ok(products)
    }
}

impl Norm {
    pub(super) fn apply(&self, mut rows: Vec<f32>) -> Vec<f32> {
        normalise(&mut rows, &self.weights, self.epsilon);
        rows
    }
}
