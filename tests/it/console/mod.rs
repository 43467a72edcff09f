//! Sign-up and the console, over HTTP. `scripts/checks/console` adds a browser, a real SMTP server
//! and billing.

mod accounts;
mod audit;
mod browser;
mod confirmations;
mod dashboard;
mod dead_ends;
mod deleting;
mod export;
mod figures;
mod forms;
mod freezes;
mod invitations;
mod isolation;
mod jobs;
mod limits;
mod links;
mod mailbox;
mod markup;
mod members;
mod monitoring;
mod overdue;
mod pauses;
mod prometheus;
mod protections;
mod quota_mail;
mod sent_twice;
mod settings;
mod site;
mod smtp;
mod suspension;
mod swarm;
mod trees;
