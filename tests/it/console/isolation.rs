//! Every page and form, tried by the wrong people and as each role. A route that has no row here fails the tests.

use std::collections::BTreeSet;

use reqwest::{Method, RequestBuilder};
use serde_json::json;

use super::browser::Browser;
use super::site::{Member, Site};
use crate::support::database::NO_SWEEPS;

const PROJECT: &str = "/console/projects/{project_id}";

const FOR_ANYONE: [&str; 11] = [
    "GET /",
    "GET /manual",
    "GET /invitation",
    "POST /invitation",
    "GET /assets/{name}",
    "GET /signup",
    "POST /signup",
    "GET /login",
    "POST /login",
    "GET /confirm",
    "POST /confirm",
];

const FOR_AN_ACCOUNT: [&str; 7] = [
    "GET /console",
    "GET /console/",
    "POST /console",
    "GET /console/account",
    "GET /console/account/delete",
    "POST /console/account/delete",
    "POST /logout",
];

const ROLES: [&str; 4] = ["reader", "worker", "admin", "owner"];

/// With the least role that may use it, and what it then answers, in this order. Billing is off.
const FOR_A_PROJECT: [(&str, &str, u16); 49] = [
    ("GET ", "reader", 200),
    ("GET /resource", "reader", 200),
    ("GET /resource/runs", "reader", 200),
    ("GET /incidents", "reader", 200),
    ("GET /paths", "reader", 200),
    ("GET /resource/policy", "reader", 303),
    ("POST /resource/policy", "admin", 303),
    ("GET /resource/clear", "admin", 200),
    ("POST /resource/clear", "admin", 303),
    ("GET /resource/dismiss", "admin", 200),
    ("POST /resource/dismiss", "admin", 303),
    ("GET /resource/freeze", "admin", 200),
    ("POST /resource/freeze", "admin", 303),
    ("GET /resource/unfreeze", "admin", 200),
    ("POST /resource/unfreeze", "admin", 303),
    ("GET /resource/cancel", "admin", 200),
    ("POST /resource/cancel", "admin", 303),
    ("GET /revoke", "admin", 200),
    ("POST /revoke", "admin", 303),
    ("GET /keys", "admin", 200),
    ("POST /keys", "admin", 200),
    ("GET /keys/rotate", "admin", 200),
    ("POST /keys/rotate", "admin", 200),
    ("GET /keys/revoke", "admin", 200),
    ("POST /keys/revoke", "admin", 303),
    ("GET /usage", "reader", 200),
    ("POST /billing/checkout", "owner", 404),
    ("POST /billing/portal", "owner", 404),
    ("GET /billing/return", "owner", 303),
    ("GET /audit", "admin", 200),
    ("GET /members", "reader", 200),
    ("POST /members", "admin", 303),
    ("POST /members/uninvite", "admin", 303),
    ("GET /members/offer", "owner", 200),
    ("POST /members/offer", "owner", 303),
    ("POST /members/unoffer", "owner", 303),
    ("GET /members/accept", "reader", 200),
    // The offer was to another member.
    ("POST /members/accept", "reader", 409),
    ("GET /members/role", "admin", 200),
    ("POST /members/role", "admin", 303),
    ("GET /members/remove", "admin", 200),
    ("POST /members/remove", "admin", 303),
    ("GET /settings", "reader", 200),
    ("GET /settings/export", "owner", 200),
    ("POST /settings/rename", "admin", 303),
    ("GET /settings/delete", "owner", 200),
    ("POST /settings/delete", "owner", 303),
    ("GET /members/leave", "reader", 200),
    ("POST /members/leave", "reader", 303),
];

fn project_routes() -> impl Iterator<Item = String> {
    FOR_A_PROJECT
        .iter()
        .map(|(route, ..)| route.replace(' ', &format!(" {PROJECT}")))
}

fn all_routes() -> impl Iterator<Item = String> {
    let others = FOR_ANYONE.into_iter().chain(FOR_AN_ACCOUNT);
    others.map(str::to_owned).chain(project_routes())
}

/// An account whose things are all marked with the word "victim".
struct Victim {
    site: Site,
    member: Member,
    /// Enough for any form to act on the victim.
    fields: Vec<(&'static str, String)>,
}

impl Victim {
    async fn new() -> Self {
        let site = Site::with_args(NO_SWEEPS).await;
        let mut member = site.member("victim@example.com", "victim").await;
        let invitation = [("email", "victim-invited@example.com"), ("role", "reader")];
        member.post("/members", &invitation).await.is(303);
        site.mailbox.take("victim-invited@example.com").await;
        let db = &site.world.db;
        let invitation_id = db.value("select id from invitations").await;
        db.admin(&[
            "project",
            "add-member",
            "victim",
            "victim-member@example.com",
        ]);
        let account_id = site.account_id("victim-member@example.com").await;
        let api = &member.api;
        let failed = api
            .acquire(json!({"resource": "job", "run_id": "victim"}))
            .await;
        api.release(&failed, json!({"outcome": "failed"}))
            .await
            .is(200, "RELEASED");
        let lease = json!({"resource": "job", "agent_id": "victim", "ttl_seconds": 3600});
        let lease = api.acquire(lease).await.is(200, "GRANTED");
        api.put(&lease.path("/checkpoint"), json!({"data": "victim"}))
            .await
            .is(200, "SAVED");
        let key = api.post("/v1/keys", json!({"name": "victim"})).await;
        let waiting = api
            .enqueue(json!({"resource": "job", "agent_id": "victim"}), 1)
            .await;
        let waiter_id = db.value("select waiter_id from tickets").await;
        // Its place is kept, and nothing about it changes during the test.
        waiting.abort();
        api.await_queued("job", 0).await;
        db.run("update tickets set kept_until = now() + '79 seconds'")
            .await;
        api.post("/v1/resources/job/freeze", json!({"reason": "victim"}))
            .await
            .is(200, "FROZEN");
        let fields = [
            ("waiter_id", waiter_id.as_str().unwrap()),
            ("resource", "job"),
            ("lease_id", lease.text("lease_id")),
            ("key_id", key.text("key_id")),
            ("project_id", &member.project_id),
            ("lock_delay_seconds", "9"),
            ("overlap_seconds", "60"),
            ("path", "src"),
            ("confirmation", "victim"),
            ("email", "other@example.com"),
            ("project", "other"),
            ("role", "worker"),
            ("account_id", &account_id),
            ("invitation_id", invitation_id.as_str().unwrap()),
        ];
        let fields = fields.map(|(name, value)| (name, value.to_owned())).into();
        Self {
            site,
            member,
            fields,
        }
    }

    fn request(&self, browser: &Browser, route: &str, project_id: &str) -> RequestBuilder {
        let (method, path) = route.split_once(' ').unwrap();
        let path = path.replace("{project_id}", project_id);
        let fields: Vec<_> = self
            .fields
            .iter()
            .map(|(name, value)| (*name, value.as_str()))
            .collect();
        match method {
            "GET" => browser.request(Method::GET, &path).query(&fields),
            _ => browser.form(&path, &fields),
        }
    }

    async fn rows(&self) -> serde_json::Value {
        let id = &self.member.project_id;
        let tables = "project_owners project_members invitations audit_entries api_keys usage resources leases progress failures".split(' ');
        let rows: Vec<_> = tables
            .map(|table| {
                format!(
                    "(select json_agg(t order by t::text) from {table} t where project_id = '{id}')"
                )
            })
            .collect();
        let query = format!(
            "select json_build_array(p, {}) from projects p where id = '{id}'",
            rows.join(",")
        );
        self.site.world.db.value(&query).await
    }
}

#[tokio::test]
async fn every_route_has_a_row() {
    let site = Site::new().await;
    let mut served = BTreeSet::new();
    let mut browser = site.browser();
    for (path, _) in fencepost::console::routes() {
        let page = browser
            .send(browser.request(Method::TRACE, &path))
            .await
            .is(405);
        let methods = page
            .header("allow")
            .split(',')
            .filter(|method| *method != "HEAD");
        served.extend(methods.map(|method| format!("{method} {path}")));
    }
    assert_eq!(served, all_routes().collect());
}

#[tokio::test]
async fn another_accounts_project_looks_like_none() {
    let victim = Victim::new().await;
    let mut stranger = victim
        .site
        .member("stranger@example.com", "own")
        .await
        .browser;
    let before = victim.site.contents().await;
    for route in project_routes() {
        let mut pages = Vec::new();
        for id in [
            &victim.member.project_id,
            &uuid::Uuid::new_v4().to_string(),
            "nonsense",
        ] {
            let page = stranger.send(victim.request(&stranger, &route, id)).await;
            pages.push(page.is(404).says("no such project").html);
        }
        assert!(pages.iter().all(|page| *page == pages[0]), "{route}");
    }
    assert_eq!(victim.site.contents().await, before);
}

async fn try_every_route_as(role: &str) {
    let mut victim = Victim::new().await;
    let mut browser = match role {
        "owner" => victim.member.browser.clone(),
        _ => {
            victim
                .site
                .colleague(&victim.member, "me@example.com", role)
                .await
                .browser
        }
    };
    let rank = |role: &str| ROLES.iter().position(|other| *other == role).unwrap();
    for (route, (row, needed, code)) in project_routes().zip(FOR_A_PROJECT) {
        if row == "POST /settings/delete" && role == "owner" {
            // It has just been renamed.
            victim
                .fields
                .insert(0, ("confirmation", "other".to_owned()));
        }
        let request = victim.request(&browser, &route, &victim.member.project_id);
        if rank(role) < rank(needed) {
            let before = victim.rows().await;
            browser
                .send(request)
                .await
                .is(403)
                .says(&format!("your role is {role}"));
            assert_eq!(victim.rows().await, before, "{route}");
            continue;
        }
        let page = browser.send(request).await;
        let code = match row.split_once(' ').unwrap().1 {
            "/members/accept" if role == "owner" => 303,
            // The project has just been deleted.
            "/members/leave" if role == "owner" => 404,
            _ => code,
        };
        if let Some(shown) = page.find("name=\"shown\" value=\"", "\"") {
            victim.fields.retain(|(name, _)| *name != "shown");
            victim.fields.push(("shown", shown.to_owned()));
        }
        assert_eq!(page.code, code, "{route}: {}", page.text());
        // No page offers what its reader may not do.
        for (other, needed, _) in FOR_A_PROJECT
            .iter()
            .filter(|(_, needed, _)| rank(role) < rank(needed))
        {
            let (method, path) = other.split_once(' ').unwrap();
            let attribute = if method == "GET" { "href" } else { "action" };
            for end in ['"', '?'] {
                let offer = format!("{attribute}=\"{}{end}", victim.member.path(path));
                assert!(
                    !page.html.contains(&offer),
                    "{route} offers {other}, for {needed}s"
                );
            }
        }
    }
}

#[tokio::test]
async fn a_reader_can_do_what_the_rows_say() {
    try_every_route_as("reader").await;
}

#[tokio::test]
async fn a_worker_can_do_what_the_rows_say() {
    try_every_route_as("worker").await;
}

#[tokio::test]
async fn an_admin_can_do_what_the_rows_say() {
    try_every_route_as("admin").await;
}

#[tokio::test]
async fn the_owner_can_do_what_the_rows_say() {
    try_every_route_as("owner").await;
}

#[tokio::test]
async fn anothers_ids_reach_nothing_from_ones_own_pages() {
    let victim = Victim::new().await;
    let stranger = victim.site.member("stranger@example.com", "own").await;
    let mut browser = stranger.browser;
    let before = victim.rows().await;
    for route in all_routes().filter(|route| route != "POST /logout") {
        let mut page = browser
            .send(victim.request(&browser, &route, &stranger.project_id))
            .await;
        assert!(
            page.code < 500 && page.header("location") != "/login",
            "{route}"
        );
        // A form keeps what was typed into it.
        page.html = page
            .html
            .replace("name=\"confirmation\" type=\"text\" value=\"victim\"", "");
        page.lacks("victim").lacks(&victim.member.project_id);
    }
    assert_eq!(victim.rows().await, before);
}

#[tokio::test]
async fn someone_who_is_signed_out_is_sent_to_sign_in() {
    let victim = Victim::new().await;
    let mut visitor = victim.site.visitor().await;
    let before = victim.site.contents().await;
    for route in all_routes().skip(FOR_ANYONE.len()) {
        let request = victim.request(&visitor, &route, &victim.member.project_id);
        let request = request.bearer_auth(&victim.member.api.key);
        visitor.send(request).await.leads_to("/login");
    }
    assert_eq!(victim.site.contents().await, before);
}

#[tokio::test]
async fn no_form_can_be_sent_from_another_site() {
    let victim = Victim::new().await;
    let others_token = victim
        .site
        .signed_in(&["other@example.com"])
        .await
        .form_token;
    let before = victim.site.contents().await;
    let own_token = &victim.member.browser.form_token;
    let attempts = [
        ("", "same-origin"),
        (&others_token, "same-origin"),
        (own_token, "cross-site"),
        (own_token, "same-site"),
    ];
    for route in all_routes().filter(|route| route.starts_with("POST")) {
        for (token, origin) in attempts {
            let mut browser = victim.member.browser.clone();
            browser.form_token = token.to_owned();
            let request = victim.request(&browser, &route, &victim.member.project_id);
            let page = browser.send(request.header("sec-fetch-site", origin)).await;
            page.is(403).says("came from another site");
        }
    }
    assert_eq!(victim.site.contents().await, before);
}

#[tokio::test]
async fn no_page_changes_anything_by_being_opened() {
    let victim = Victim::new().await;
    let mut owner = victim.member.browser.clone();
    let before = victim.site.contents().await;
    for route in all_routes().filter(|route| route.starts_with("GET")) {
        owner
            .send(victim.request(&owner, &route, &victim.member.project_id))
            .await;
    }
    assert_eq!(victim.site.contents().await, before);
}

#[tokio::test]
async fn the_operator_sees_every_project_and_can_hand_one_over() {
    let mut victim = Victim::new().await;
    let mut operator = victim.site.signed_in(&[]).await;
    operator
        .get("/console")
        .await
        .says("main unlimited")
        .says("victim@example.com");
    operator.get(&victim.member.path("")).await.says("job held");

    let mut heir = victim.site.signed_in(&["heir@example.com"]).await;
    heir.get("/console").await.says("No projects yet");
    victim
        .site
        .world
        .db
        .admin(&["project", "set-owner", "victim", "heir@example.com"]);
    heir.get(&victim.member.path("")).await.says("job held");
    victim.member.get("").await.is(404);
}
