//! A matrix of weights, which stays quantised in memory.

use candle_core::Result as CandleResult;
use candle_core::quantized::{GgmlDType, QuantizedType};

#[cfg(target_arch = "x86_64")]
use super::tiles::{Tiles, apply_unpacking};
use crate::error::Error;
use crate::tensors::{Stored, into_numbers};

/// For fewer tokens at once, unpacking weights into tiles takes longer than it saves.
#[cfg(target_arch = "x86_64")]
const MIN_TO_UNPACK: usize = 4;

pub(super) enum Matrix {
    #[cfg(target_arch = "x86_64")]
    Tiles(Tiles),
    /// Any other quantisation or CPU, on candle's kernels. Its `QMatMul` would keep a second copy of the weights.
    Blocks { blocks: Box<dyn QuantizedType>, rows: usize, columns: usize },
}

impl Matrix {
    /// Floats are rounded to eight bits. `tensor` must have two dimensions.
    pub(super) fn read(tensor: &Stored) -> Result<Self, Error> {
        #[cfg(target_arch = "x86_64")]
        {
            let shape = [tensor.shape[0], tensor.shape[1]];
            let tiles = tensor.open().and_then(|file| Tiles::read(file, tensor.kind, shape));
            if let Some(tiles) = tiles.map_err(tensor.blame())? {
                return Ok(Self::Tiles(tiles));
            }
        }
        Self::read_blocks(tensor)
    }

    fn read_blocks(tensor: &Stored) -> Result<Self, Error> {
        let (rows, columns) = (tensor.shape[0], tensor.shape[1]);
        let blocks = if tensor.kind.block_size() == 1 {
            let fits = columns.is_multiple_of(GgmlDType::Q8_0.block_size());
            let mut blocks =
                if fits { GgmlDType::Q8_0 } else { GgmlDType::F32 }.cpu_zeros(rows * columns);
            blocks.from_float(&tensor.numbers()?);
            blocks
        } else {
            tensor.kind.from_data(tensor.bytes()?.into())
        };
        Ok(Self::Blocks { blocks, rows, columns })
    }

    /// The rows with these numbers, one after another.
    pub(super) fn rows(&self, numbers: &[u32]) -> CandleResult<Vec<f32>> {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Tiles(tiles) => {
                Ok(numbers.iter().flat_map(|&row| tiles.row(row as usize)).collect())
            }
            Self::Blocks { blocks, rows, columns } => {
                blocks.embedding(numbers, *rows, *columns).map(into_numbers)
            }
        }
    }

    /// The product with each token's numbers, one token after another.
    pub(super) fn apply(&self, numbers: &[f32]) -> CandleResult<Vec<f32>> {
        match *self {
            #[cfg(target_arch = "x86_64")]
            Self::Tiles(ref tiles) => Ok(tiles.apply(numbers)),
            Self::Blocks { ref blocks, rows, columns } => {
                let tokens = numbers.len() / columns;
                #[cfg(target_arch = "x86_64")]
                if tokens >= MIN_TO_UNPACK
                    && let Some(products) =
                        apply_unpacking([rows, columns], |own| self.rows(own), numbers)
                {
                    return products;
                }
                let mut products = vec![0.0; tokens * rows];
                blocks.matmul_t((tokens, columns, rows), numbers, &mut products)?;
                Ok(products)
            }
        }
    }
}
