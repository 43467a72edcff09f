//! `admin cell`.

use super::Report;
use crate::cli::Failure;
use crate::domain::api_key::MAX_CELL;
use crate::hosting::Operator;

#[derive(clap::Args)]
pub struct Cell {
    /// From 1 to 999. Leave it out to see the number
    #[arg(value_parser = clap::value_parser!(u16).range(1..=MAX_CELL))]
    pub number: Option<u16>,
}

impl Cell {
    pub(super) async fn run(self, operator: &Operator) -> Result<Report, Failure> {
        let found = operator.set_cell(self.number).await?;
        let Some(number) = found.cell else {
            let text = "This database has no number. A proxy sends its keys to the default cell.";
            return Report::new(&found, text.to_owned());
        };
        if self.number.is_some_and(|asked| asked != number) {
            return Err(format!(
                "this database is cell {number}, and active keys carry that number ({} of them); \
                 it can change only when they are revoked",
                found.numbered_keys
            )
            .into());
        }
        let mut text = format!("This database is cell {number}. Each new key carries that number.");
        if found.unnumbered_keys > 0 {
            text += &format!(
                "\nActive keys with no number: {}. Make this cell the proxy's default, or rotate them.",
                found.unnumbered_keys
            );
        }
        Report::new(&found, text)
    }
}
