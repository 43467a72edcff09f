//! The backup file: gzip, whose checksum shows damage, around lines of text.
//!
//! The first line names the format and the second is the [`Header`], as JSON. Then come the rows of
//! each table in the header's order, in the text format of `COPY`, with `\.` after each table.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};

use super::{BackupError, Result};
use crate::domain::wire::Timestamp;

const FORMAT: &[u8] = b"fencepost backup 1\n";
/// No row can equal this, since `COPY` doubles a backslash in a value.
const END_OF_TABLE: &[u8] = b"\\.\n";
/// Far above the largest row that the API's limits allow.
const LONGEST_LINE_BYTES: u64 = 16 << 20;
const CHUNK_BYTES: usize = 256 << 10;

#[derive(Deserialize, Serialize)]
pub(super) struct Header {
    pub taken_at: Timestamp,
    /// The number of the last migration.
    pub schema: i64,
    pub tables: Vec<Table>,
}

#[derive(Deserialize, Serialize, PartialEq)]
pub(super) struct Table {
    name: String,
    columns: Vec<String>,
}

impl Table {
    pub fn sql_name(&self) -> String {
        format!("fencepost.{}", quote(&self.name))
    }

    pub fn with_columns(&self) -> String {
        let columns: Vec<_> = self.columns.iter().map(|name| quote(name)).collect();
        format!("{} ({})", self.sql_name(), columns.join(", "))
    }
}

fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub(super) struct BackupWriter<To: Write> {
    text: BufWriter<GzEncoder<To>>,
    rows: u64,
}

impl<To: Write> BackupWriter<To> {
    pub fn begin(to: To, header: &Header) -> io::Result<Self> {
        let encoder = GzEncoder::new(to, Compression::fast());
        let mut text = BufWriter::with_capacity(CHUNK_BYTES, encoder);
        text.write_all(FORMAT)?;
        serde_json::to_writer(&mut text, header)?;
        writeln!(text)?;
        Ok(Self { text, rows: 0 })
    }

    pub fn write_row(&mut self, row: &[u8]) -> io::Result<()> {
        self.rows += 1;
        self.text.write_all(row)
    }

    pub fn end_table(&mut self) -> io::Result<()> {
        self.text.write_all(END_OF_TABLE)
    }

    /// Returns the number of rows.
    pub fn finish(self) -> io::Result<u64> {
        self.text.into_inner()?.finish()?.flush()?;
        Ok(self.rows)
    }
}

/// A backup whose header has been read.
pub struct BackupReader<From> {
    pub(super) header: Header,
    pub(super) rows: Rows<From>,
}

pub(super) struct Rows<From>(BufReader<MultiGzDecoder<From>>);

impl<From: Read> BackupReader<From> {
    pub fn open(from: From) -> Result<Self> {
        let (mut rows, mut text) = (Rows(BufReader::new(MultiGzDecoder::new(from))), Vec::new());
        if rows.append_line(&mut text)? != FORMAT {
            return Err(damaged("this release does not know its first line"));
        }
        let header = serde_json::from_slice(rows.append_line(&mut text)?).map_err(damaged)?;
        Ok(Self { header, rows })
    }
}

impl<From: Read> Rows<From> {
    /// Some rows of the current table, and whether they are its last.
    pub fn next_chunk(&mut self) -> Result<(Vec<u8>, bool)> {
        let mut chunk = Vec::new();
        while chunk.len() < CHUNK_BYTES {
            if self.append_line(&mut chunk)? == END_OF_TABLE {
                chunk.truncate(chunk.len() - END_OF_TABLE.len());
                return Ok((chunk, true));
            }
        }
        Ok((chunk, false))
    }

    /// Checks that no text is left, and that the checksum is right.
    pub fn finish(&mut self) -> Result<()> {
        match self.0.fill_buf().map_err(damaged)? {
            [] => Ok(()),
            _ => Err(damaged("it goes on after its last table")),
        }
    }

    /// Skips the remaining rows, and verifies the checksum.
    pub fn skip_to_end(&mut self) -> Result<()> {
        io::copy(&mut self.0, &mut io::sink())
            .map(drop)
            .map_err(damaged)
    }

    fn append_line<'a>(&mut self, text: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        let (start, mut bounded) = (text.len(), (&mut self.0).take(LONGEST_LINE_BYTES));
        bounded.read_until(b'\n', text).map_err(damaged)?;
        let line = &text[start..];
        match line.ends_with(b"\n") {
            true => Ok(line),
            false => Err(damaged("it ends too soon")),
        }
    }
}

pub(super) fn damaged(cause: impl ToString) -> BackupError {
    BackupError::Damaged(cause.to_string())
}
