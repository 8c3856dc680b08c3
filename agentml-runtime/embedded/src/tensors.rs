//! Where a model's tensors are on disk.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use candle_core::CpuStorage;
use candle_core::quantized::GgmlDType;

use crate::error::Error;

/// The two formats name the same tensors differently.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Safetensors,
    Gguf,
}

pub(crate) struct Tensors {
    pub(crate) format: Format,
    /// The file to blame for a tensor that is missing.
    listing: PathBuf,
    by_name: HashMap<String, Stored>,
}

/// A tensor that has not been read yet.
pub(crate) struct Stored {
    pub(crate) file: Arc<Path>,
    pub(crate) offset: u64,
    pub(crate) kind: GgmlDType,
    pub(crate) shape: Vec<usize>,
}

impl Tensors {
    pub(crate) fn new(format: Format, listing: PathBuf) -> Self {
        Self { format, listing, by_name: HashMap::new() }
    }

    /// Refuses a tensor that goes past `file_length`, so no memory is ever set aside for what is not there.
    pub(crate) fn insert(
        &mut self,
        name: String,
        tensor: Stored,
        file_length: u64,
    ) -> Result<(), Error> {
        let end = tensor.length().and_then(|length| tensor.offset.checked_add(length as u64));
        if end.is_none_or(|end| end > file_length) {
            let reason = format!("it ends before its tensor `{name}` does, so it may be cut short");
            return Err(Error::file(&tensor.file, reason));
        }
        self.by_name.insert(name, tensor);
        Ok(())
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    pub(crate) fn blame(&self, reason: String) -> Error {
        Error::file(&self.listing, reason)
    }

    pub(crate) fn get(&self, name: &str, shape: &[usize]) -> Result<&Stored, Error> {
        let missing = || self.blame(format!("it has no tensor `{name}`"));
        let tensor = self.by_name.get(name).ok_or_else(missing)?;
        let (found, block) = (&tensor.shape, tensor.kind.block_size());
        let reason = if found != shape {
            format!("`{name}` has the shape {found:?}, where the model's settings need {shape:?}")
        } else if shape.last().is_some_and(|columns| !columns.is_multiple_of(block)) {
            format!("the rows of `{name}` are not whole blocks of {block}")
        } else {
            return Ok(tensor);
        };
        Err(Error::file(&tensor.file, reason))
    }
}

impl Stored {
    /// In bytes, unless that overflows.
    fn length(&self) -> Option<usize> {
        let count = self.shape.iter().try_fold(1usize, |count, size| count.checked_mul(*size))?;
        (count / self.kind.block_size()).checked_mul(self.kind.type_size())
    }

    /// A reader of the tensor's bytes.
    pub(crate) fn open(&self) -> io::Result<impl Read + use<>> {
        let mut file = File::open(&self.file)?;
        file.seek(SeekFrom::Start(self.offset))?;
        Ok(file)
    }

    pub(crate) fn bytes(&self) -> Result<Vec<u8>, Error> {
        let mut bytes = vec![0; self.length().expect("it was checked on insertion")];
        self.open().and_then(|mut file| file.read_exact(&mut bytes)).map_err(self.blame())?;
        Ok(bytes)
    }

    pub(crate) fn numbers(&self) -> Result<Vec<f32>, Error> {
        let blocks = self.kind.from_data(self.bytes()?.into());
        blocks.dequantize(self.shape.iter().product()).map(into_numbers).map_err(self.blame())
    }

    /// For `map_err`: makes any error one about this tensor's file.
    pub(crate) fn blame<E: std::fmt::Display>(&self) -> impl Fn(E) -> Error {
        |reason| Error::file(&self.file, reason)
    }
}

/// What candle has dequantised.
pub(crate) fn into_numbers(storage: CpuStorage) -> Vec<f32> {
    let CpuStorage::F32(numbers) = storage else { unreachable!("candle dequantises to f32") };
    numbers
}
