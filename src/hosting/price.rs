//! A Stripe price in words, for the pages that offer it.

use serde_json::Value;

/// Stripe gives amounts in these currencies in hundredths. The unit of other currencies varies.
const SYMBOLS: [(&str, &str); 3] = [("gbp", "£"), ("eur", "€"), ("usd", "$")];

/// Such as `£5 a month`. `None` unless it is one fixed amount for one interval.
pub fn in_words(price: &Value) -> Option<String> {
    let (_, symbol) = SYMBOLS
        .iter()
        .find(|(code, _)| price["currency"] == *code)?;
    let (amount, recurring) = (price["unit_amount"].as_u64()?, &price["recurring"]);
    let interval = recurring["interval"].as_str()?;
    let hundredths = match amount % 100 {
        0 => String::new(),
        rest => format!(".{rest:02}"),
    };
    (recurring["interval_count"] == 1)
        .then(|| format!("{symbol}{}{hundredths} a {interval}", amount / 100))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_price_is_stated_exactly_or_not_at_all() {
        for (currency, amount, count, words) in [
            ("gbp", Some(500), 1, Some("£5 a month")),
            ("usd", Some(1205), 1, Some("$12.05 a month")),
            ("jpy", Some(500), 1, None),
            ("eur", Some(500), 3, None),
            ("eur", None, 1, None),
        ] {
            let recurring = json!({"interval": "month", "interval_count": count});
            let price =
                json!({"currency": currency, "unit_amount": amount, "recurring": recurring});
            assert_eq!(super::in_words(&price).as_deref(), words);
        }
    }
}
