//! Signing out, and deleting the account.

use askama::Template;

use crate::console::confirmation::Confirmation;
use crate::console::cookies::Cookie;
use crate::console::page::{Frame, Page};
use crate::console::show::ShowCount;
use crate::console::visit::{AsAccount, Visit};
use crate::domain::Error;
use crate::hosting::account::Account;
use crate::hosting::questions::{AccountFacts, Question, Shown};

#[derive(Template)]
#[template(path = "account.html")]
struct AccountPage {
    frame: Frame,
    account: Account,
}

pub async fn show(AsAccount(visit, account): AsAccount) -> Page {
    let frame = visit.frame();
    visit.show(&AccountPage { frame, account })
}

pub async fn sign_out(AsAccount(visit, account): AsAccount) -> Page {
    match visit.form.value("everywhere") {
        "" => visit.hosting.sign_out(&visit.secret).await?,
        _ => visit.hosting.sign_out_everywhere(&account).await?,
    }
    leave(&visit, "/login", "You have signed out.")
}

#[derive(Template)]
#[template(path = "questions/delete_account.html")]
pub struct Delete {
    frame: Frame,
    question: Question<AccountFacts>,
}

impl Confirmation for Delete {
    type Who = AsAccount;

    async fn ask(AsAccount(visit, account): &AsAccount) -> Page {
        let question = visit.hosting.ask_to_delete(account).await?;
        visit.show(&Self {
            frame: visit.frame(),
            question,
        })
    }

    async fn act(AsAccount(visit, account): &AsAccount, shown: &Shown) -> Page {
        let typed = visit.form.value("confirmation").trim();
        if !typed.eq_ignore_ascii_case(account.name()) {
            let message = "that is not this account's address, so nothing was deleted";
            return Err(Error::invalid("confirmation", message).into());
        }
        visit.hosting.delete_account(account, shown).await?;
        leave(
            visit,
            "/",
            "Your account and the projects that it owned are deleted.",
        )
    }
}

fn leave(visit: &Visit, to: &str, notice: &str) -> Page {
    Ok(Cookie::Session.write(visit.hosting.public_url(), None, visit.done(to, notice)))
}
