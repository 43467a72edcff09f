mod api;
mod cli;
mod desk;
mod page;
mod readme;
mod recipes;
