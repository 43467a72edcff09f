//! As much of a browser as forms need: cookies, and the last form token that it saw.

use std::collections::BTreeMap;

use reqwest::header::HeaderMap;
use reqwest::redirect::Policy;
use reqwest::{Client, Method, RequestBuilder};

use crate::support::api::http_client;

#[derive(Clone)]
pub struct Browser {
    pub url: String,
    pub cookies: BTreeMap<String, String>,
    pub form_token: String,
    http: Client,
}

pub struct Page {
    pub code: u16,
    pub headers: HeaderMap,
    pub html: String,
}

impl Browser {
    pub fn new(url: &str) -> Self {
        let http = http_client().tls_certs_only([]).redirect(Policy::none());
        Self {
            url: url.to_owned(),
            cookies: BTreeMap::new(),
            form_token: String::new(),
            http: http.build().unwrap(),
        }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let cookies: Vec<_> = self
            .cookies
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        self.http
            .request(method, format!("{}{path}", self.url))
            .header("cookie", cookies.join("; "))
    }

    pub fn form(&self, path: &str, fields: &[(&str, &str)]) -> RequestBuilder {
        // As from a page that has just been loaded.
        let id = uuid::Uuid::new_v4().to_string();
        let hidden = [("form_token", self.form_token.as_str()), ("form_id", &id)];
        self.request(Method::POST, path)
            .form(&[&hidden, fields].concat())
    }

    pub async fn get(&mut self, path: &str) -> Page {
        self.send(self.request(Method::GET, path)).await
    }

    pub async fn post(&mut self, path: &str, fields: &[(&str, &str)]) -> Page {
        self.send(self.form(path, fields)).await
    }

    pub async fn send(&mut self, request: RequestBuilder) -> Page {
        let response = request.send().await.unwrap();
        let page = Page {
            code: response.status().as_u16(),
            headers: response.headers().clone(),
            html: response.text().await.unwrap(),
        };
        for line in page.headers.get_all("set-cookie") {
            let pair = line.to_str().unwrap().split(';').next().unwrap();
            match pair.split_once('=').unwrap() {
                (name, "") => self.cookies.remove(name),
                (name, value) => self.cookies.insert(name.to_owned(), value.to_owned()),
            };
        }
        if let Some(token) = page.find("name=\"form_token\" value=\"", "\"") {
            self.form_token = token.to_owned();
        }
        page
    }

    /// Sends a form as it stands on a page, with these fields filled in.
    pub async fn submit(&mut self, page: &Page, path: &str, typed: &[(&str, &str)]) -> Page {
        self.send(self.filled(page, path, typed)).await
    }

    pub fn filled(&self, page: &Page, path: &str, typed: &[(&str, &str)]) -> RequestBuilder {
        let action = format!("action=\"{}", path.split('?').next().unwrap());
        let inputs = page.inputs(&format!(
            "{action}{}",
            if path.contains('?') { '?' } else { '"' }
        ));
        let untouched = (inputs.iter())
            .map(|(name, value)| (name.as_str(), value.as_str()))
            .filter(|(name, _)| !typed.iter().any(|(other, _)| other == name));
        let fields: Vec<_> = untouched.chain(typed.iter().copied()).collect();
        self.request(Method::POST, path).form(&fields)
    }

    /// Opens a confirmation page and presses its button.
    pub async fn agree(&mut self, path: &str, typed: &[(&str, &str)]) -> Page {
        let question = self.get(path).await.is(200);
        self.submit(&question, path, typed).await
    }

    /// Follows a redirect.
    pub async fn follow(&mut self, page: Page) -> Page {
        self.get(page.is(303).header("location")).await
    }

    /// Opens a link and presses its button.
    pub async fn confirm(&mut self, token: &str) -> Page {
        self.get(&format!("/confirm?token={token}")).await.is(200);
        let page = self.post("/confirm", &[("token", token)]).await;
        self.get("/console/account").await.is(200);
        page
    }
}

impl Page {
    #[track_caller]
    pub fn is(self, code: u16) -> Self {
        assert_eq!(self.code, code, "{}", self.text());
        self
    }

    #[track_caller]
    pub fn leads_to(self, path: &str) -> Self {
        let page = self.is(303);
        assert_eq!(page.header("location"), path);
        page
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.text().contains(words),
            "no {words:?} in: {}",
            self.text()
        );
        self
    }

    #[track_caller]
    pub fn lacks(self, words: &str) -> Self {
        assert!(
            !self.html.contains(words) && !self.text().contains(words),
            "{words:?} in: {}",
            self.html
        );
        self
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }

    /// The first piece of the source between two others.
    pub fn find(&self, before: &str, after: &str) -> Option<&str> {
        Some(self.html.split_once(before)?.1.split_once(after)?.0)
    }

    /// The key on a page that shows a new one.
    #[track_caller]
    pub fn api_key(&self) -> &str {
        self.find("id=\"api-key\">", "<").expect("a key")
    }

    /// The address of the first link with these words.
    #[track_caller]
    pub fn link(&self, words: &str) -> String {
        let (before, _) = self
            .html
            .split_once(&format!("\">{words}</a>"))
            .expect(words);
        unescape(before.rsplit_once("href=\"").unwrap().1)
    }

    /// The names and values of the inputs in the form whose address has these words.
    #[track_caller]
    pub fn inputs(&self, action: &str) -> Vec<(String, String)> {
        let mut forms = self.html.split("<form ").skip(1);
        let form = forms.find(|form| form.split_once('>').unwrap().0.contains(action));
        let form = form.expect(action).split_once("</form>").unwrap().0;
        let attribute = |tag: &str, name: &str| {
            let (_, rest) = tag.split_once(&format!(" {name}=\"")).unwrap();
            unescape(rest.split_once('"').unwrap().0)
        };
        let is_unticked = |tag: &str| {
            [" type=\"checkbox\"", " type=\"radio\""]
                .iter()
                .any(|kind| tag.starts_with(kind))
                && !tag.contains(" checked>")
        };
        let tags = form.split("<input").skip(1).filter(|tag| !is_unticked(tag));
        tags.map(|tag| (attribute(tag, "name"), attribute(tag, "value")))
            .collect()
    }

    pub fn next_page(&self) -> Option<String> {
        self.find("rel=\"next\" href=\"", "\"").map(unescape)
    }

    /// What a reader sees: no tags, and single spaces.
    pub fn text(&self) -> String {
        let pieces = self
            .html
            .split('<')
            .filter_map(|piece| Some(piece.split_once('>')?.1));
        let words: Vec<_> = pieces.flat_map(str::split_whitespace).collect();
        unescape(&words.join(" "))
    }
}

pub fn unescape(html: &str) -> String {
    [
        ("&#60;", "<"),
        ("&#62;", ">"),
        ("&#34;", "\""),
        ("&#39;", "'"),
        ("&#38;", "&"),
        ("&amp;", "&"),
    ]
    .iter()
    .fold(html.to_owned(), |text, (code, sign)| {
        text.replace(code, sign)
    })
}
