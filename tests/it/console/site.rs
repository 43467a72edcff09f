//! Two nodes that send mail, and people who have signed up there.

use serde_json::{Value, json};

use super::browser::{Browser, Page};
use super::mailbox::{Mailbox, token_in};
use crate::support::{Answer, Api, World};

pub const PUBLIC_URL: &str = "https://leases.example";

pub struct Site {
    pub world: World,
    pub mailbox: Mailbox,
}

/// Someone who is signed in, with one project.
pub struct Member {
    pub browser: Browser,
    /// The project's first key, at the other node.
    pub api: Api,
    pub project_id: String,
}

impl Site {
    pub async fn new() -> Self {
        Self::with_args(&[]).await
    }

    pub async fn with_args(args: &[&str]) -> Self {
        let mailbox = Mailbox::open().await;
        let mail = [
            "--smtp-url",
            &mailbox.url,
            "--mail-from",
            "leases@leases.example",
            "--public-url",
            PUBLIC_URL,
        ];
        let world = World::with_args(&[&mail, args].concat()).await;
        Self { world, mailbox }
    }

    pub fn browser(&self) -> Browser {
        Browser::new(&self.world.a.url)
    }

    /// Has the cookie and the token that the forms for visitors need.
    pub async fn visitor(&self) -> Browser {
        let mut browser = self.browser();
        browser.get("/signup").await.is(200);
        browser
    }

    pub async fn ask_to_sign_up(&self, email: &str, project: &str) -> Answer {
        let body = json!({"email": email, "project": project});
        self.world.a.with_key("").post("/v1/signups", body).await
    }

    pub async fn sign_up_token(&self, email: &str, project: &str) -> String {
        self.ask_to_sign_up(email, project)
            .await
            .is(202, "ACCEPTED");
        self.mailbox.take_token(email).await
    }

    pub async fn confirm(&self, token: &str) -> Answer {
        let body = json!({"token": token});
        self.world
            .b
            .with_key("")
            .post("/v1/signups/confirm", body)
            .await
    }

    pub async fn member(&self, email: &str, project: &str) -> Member {
        let mut browser = self.browser();
        let token = self.sign_up_token(email, project).await;
        let page = browser.confirm(&token).await.is(200);
        let project_id = page.find("href=\"/console/projects/", "\"").unwrap();
        Member {
            api: self.world.b.with_key(page.api_key()),
            project_id: project_id.to_owned(),
            browser,
        }
    }

    /// Uses `admin login-link`. With no address, signs in as the operator.
    pub async fn signed_in(&self, email: &[&str]) -> Browser {
        let link = self.world.db.admin(&[&["login-link"], email].concat());
        let mut browser = self.browser();
        let token = token_in(link["url"].as_str().unwrap());
        browser.confirm(&token).await.leads_to("/console");
        browser
    }

    /// Adds an account to the member's project with `admin`, and signs it in.
    pub async fn colleague(&self, of: &Member, email: &str, role: &str) -> Member {
        let add = [
            "project",
            "add-member",
            &of.project_id,
            email,
            "--role",
            role,
        ];
        self.world.db.admin(&add);
        Member {
            browser: self.signed_in(&[email]).await,
            api: of.api.clone(),
            project_id: of.project_id.clone(),
        }
    }

    pub async fn account_id(&self, email: &str) -> String {
        let query = format!("select id from accounts where email = '{email}'");
        self.world
            .db
            .value(&query)
            .await
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// Every row of the tables that a form could change.
    pub async fn contents(&self) -> Value {
        let db = &self.world.db;
        let mut contents = vec![db.contents().await];
        for table in [
            "accounts",
            "project_owners",
            "project_members",
            "invitations",
            "sessions",
            "links",
            "throttles",
        ] {
            let rows = format!("select json_agg(t order by t::text) from {table} t");
            contents.push(db.value(&rows).await);
        }
        contents.into()
    }
}

impl Member {
    /// The path of one of the project's pages.
    pub fn path(&self, rest: &str) -> String {
        format!("/console/projects/{}{rest}", self.project_id)
    }

    pub async fn get(&mut self, rest: &str) -> Page {
        self.browser.get(&self.path(rest)).await
    }

    pub async fn agree(&mut self, rest: &str, typed: &[(&str, &str)]) -> Page {
        self.browser.agree(&self.path(rest), typed).await
    }

    pub async fn submit(&mut self, page: &Page, rest: &str, typed: &[(&str, &str)]) -> Page {
        self.browser.submit(page, &self.path(rest), typed).await
    }

    pub async fn post(&mut self, rest: &str, fields: &[(&str, &str)]) -> Page {
        self.browser.post(&self.path(rest), fields).await
    }
}
