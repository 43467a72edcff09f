mod api;
mod cli;
mod desk;
mod links;
mod page;
mod readme;
mod recipes;
