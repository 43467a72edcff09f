//! `run --once-per`, on hosts whose clocks libfaketime sets.

use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::process::Process;
use super::site::Site;

const NOTE_THE_RUN: &str = "echo $FENCEPOST_RUN_ID >> runs";

/// Starts the job on a host in London whose clock stands at `moment`.
fn host_at(site: &Site, period: &str, moment: &str, script: &str) -> Process {
    let seconds = OffsetDateTime::parse(moment, &Rfc3339)
        .unwrap()
        .unix_timestamp();
    let mut command = site.command(&format!("run job --once-per {period} --wait 1h -- sh -c"));
    command.arg(script).envs([
        // Where Debian puts it. The loader fills in `$LIB`.
        ("LD_PRELOAD", "/usr/$LIB/faketime/libfaketime.so.1"),
        ("FAKETIME_FMT", "%s"),
        ("FAKETIME", &seconds.to_string()),
        ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
        ("TZ", "Europe/London"),
    ]);
    Process::start(&mut command)
}

/// The ids of the runs that take place when cron fires at each of these moments.
async fn runs_at(site: &Site, period: &str, moments: &[&str]) -> Vec<String> {
    site.write("runs", "");
    for moment in moments {
        host_at(site, period, moment, NOTE_THE_RUN)
            .ended()
            .await
            .exits(0);
    }
    site.line_in("runs")
        .await
        .lines()
        .map(str::to_owned)
        .collect()
}

#[tokio::test]
#[ignore = "run by scripts/checks/real-clock"]
async fn a_run_that_overstays_holds_up_the_next_and_a_late_host_repeats_neither() {
    let site = Site::new().await;
    let slow = "echo start >> log; until [ -e go ]; do sleep 0.05; done; echo end >> log";
    let first = host_at(&site, "hour", "2021-01-04T10:00:00Z", slow);
    site.line_in("log").await;
    let next = host_at(
        &site,
        "hour",
        "2021-01-04T11:00:00Z",
        "echo $FENCEPOST_RUN_ID >> log",
    );
    site.api.await_queued("job", 1).await;
    site.write("go", "");
    first.ended().await.exits(0);
    next.ended().await.exits(0);

    let late = host_at(&site, "hour", "2021-01-04T10:59:00Z", "echo again >> log");
    late.ended()
        .await
        .exits(0)
        .says("job (run 2021-01-04T10Z) was already completed");
    assert_eq!(site.line_in("log").await, "start\nend\n2021-01-04T11Z");
}

#[tokio::test]
#[ignore = "run by scripts/checks/real-clock"]
async fn a_successor_resumes_only_its_own_runs_checkpoint() {
    let site = Site::new().await;
    for (moment, saves, finds) in [
        ("2021-01-04T03:00:00Z", "1", "none"),
        ("2021-01-05T03:00:00Z", "2", "none"),
        ("2021-01-04T03:30:00Z", "3", "1"),
        ("2021-01-05T03:30:00Z", "4", "2"),
    ] {
        let script = format!(
            "echo ${{FENCEPOST_CHECKPOINT-none}}; fencepost checkpoint {saves} > /dev/null; exit 1"
        );
        let ended = host_at(&site, "day", moment, &script)
            .ended()
            .await
            .exits(1);
        assert_eq!(ended.stdout.trim(), finds, "{moment}");
    }
}

#[tokio::test]
#[ignore = "run by scripts/checks/real-clock"]
async fn hosts_whose_clocks_differ_by_seconds_neither_skip_nor_repeat() {
    let site = Site::new().await;
    // Each host's cron fires at its own midnight. By the server's clock, the first and the third
    // start on the day before.
    for (server, host) in [
        ("2021-01-03T23:59:57Z", "2021-01-04T00:00:00Z"),
        ("2021-01-04T00:00:04Z", "2021-01-04T00:00:01Z"),
        ("2021-01-04T23:59:57Z", "2021-01-05T00:00:00Z"),
        ("2021-01-05T00:00:04Z", "2021-01-05T00:00:01Z"),
    ] {
        site.db.set_clock(&format!("'{server}'")).await;
        let ended = host_at(&site, "day", host, "echo $FENCEPOST_RUN_ID")
            .ended()
            .await
            .exits(0);
        let is_first = host.ends_with("00Z");
        assert_eq!(ended.stdout.trim(), if is_first { &host[..10] } else { "" });
    }
}

#[tokio::test]
#[ignore = "run by scripts/checks/real-clock"]
async fn changes_of_daylight_saving_time_neither_skip_nor_repeat() {
    let site = Site::new().await;
    // In spring, two nights' 00:30 fall on one day in UTC, and 01:00 is skipped.
    let nights = [
        "2021-03-27T00:30:00Z",
        "2021-03-28T00:30:00Z",
        "2021-03-29T00:30:00+01:00",
    ];
    assert_eq!(
        runs_at(&site, "day", &nights).await,
        ["2021-03-27", "2021-03-28", "2021-03-29"]
    );
    let hours = ["2021-03-28T00:00:00Z", "2021-03-28T02:00:00+01:00"];
    assert_eq!(
        runs_at(&site, "hour", &hours).await,
        ["2021-03-28T00Z", "2021-03-28T01Z"]
    );

    let six_hourly = [
        "00:00:00Z",
        "06:00:00+01:00",
        "12:00:00+01:00",
        "18:00:00+01:00",
    ];
    let six_hourly = six_hourly.map(|time| format!("2021-03-28T{time}"));
    assert_eq!(
        runs_at(&site, "6h", &six_hourly.each_ref().map(String::as_str)).await,
        ["00", "05", "11", "17"].map(|hour| format!("2021-03-28T{hour}Z/6h"))
    );

    // In autumn, 01:30 comes twice.
    let twice = ["2021-10-31T01:30:00+01:00", "2021-10-31T01:30:00Z"];
    let nights = [
        "2021-10-31T00:30:00+01:00",
        twice[0],
        twice[1],
        "2021-11-01T00:30:00Z",
    ];
    assert_eq!(
        runs_at(&site, "day", &nights).await,
        ["2021-10-31", "2021-11-01"]
    );
    assert_eq!(
        runs_at(&site, "hour", &twice).await,
        ["2021-10-31T00Z", "2021-10-31T01Z"]
    );
}

#[tokio::test]
#[ignore = "run by scripts/checks/real-clock"]
async fn a_host_needs_no_zone_files() {
    let site = Site::new().await;
    // A folder that has one zone takes the place of the system's.
    let zones = site.folder.path().join("zones");
    std::fs::create_dir(&zones).unwrap();
    std::fs::copy("/usr/share/zoneinfo/Asia/Tokyo", zones.join("Tokyo")).unwrap();
    for zone in ["UTC", "Etc/UTC"] {
        let mut command = site.command("run job --once-per day -- true");
        let run = Process::start(command.env("TZDIR", &zones).env("TZ", zone));
        run.ended().await.exits(0);
    }
}
