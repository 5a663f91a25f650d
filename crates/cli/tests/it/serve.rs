use crate::*;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::json;
use std::{
    io::{BufRead, BufReader, Read},
    process::{Child, ChildStderr, Stdio},
    thread,
};

struct Server {
    process: Child,
    log: BufReader<ChildStderr>,
    url: String,
    client: Client,
}

impl Server {
    fn start(folder: &Folder, arguments: &str) -> Self {
        let mut process =
            folder.command(&format!("serve {arguments} --port 0")).stderr(Stdio::piped()).spawn().unwrap();
        let (mut log, mut line) = (BufReader::new(process.stderr.take().unwrap()), String::new());
        log.read_line(&mut line).unwrap();
        assert!(line.starts_with("Listening on http://127.0.0.1:"), "{line}");
        let url = line.trim().rsplit(' ').next().unwrap().into();
        Self { process, log, url, client: Client::builder().no_proxy().build().unwrap() }
    }

    fn get(&self, route: &str) -> RequestBuilder {
        self.client.get(format!("{}{route}", self.url))
    }

    fn predict(&self, inputs: Value) -> RequestBuilder {
        self.client.post(format!("{}/predict", self.url)).body(json!({"inputs": inputs}).to_string())
    }

    fn metrics(&self) -> String {
        self.get("/metrics").send().unwrap().text().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn answer(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().unwrap();
    (response.status().as_u16(), response.text().unwrap().parse().unwrap())
}

#[test]
fn concurrent_clients_get_the_records_of_predict() {
    let folder = Folder::trained();
    let (server, mut expected) =
        (Server::start(&folder, "model --review 30%"), folder.records("predict model data.csv --review 30%"));
    expected.iter_mut().for_each(|record| _ = record.as_object_mut().unwrap().shift_remove("label"));
    let ask = |records: &[Value]| {
        records
            .iter()
            .for_each(|record| assert_eq!(answer(server.predict(record["text"].clone())), (200, record.clone())));
        let texts = records.iter().map(|record| record["text"].clone()).collect();
        assert_eq!(answer(server.predict(texts)), (200, records.into()));
    };
    thread::scope(|scope| expected.chunks(10).for_each(|records| _ = scope.spawn(|| ask(records))));

    let reviewed = expected.iter().filter(|record| record["review"] == true).count();
    let metrics = server.metrics();
    let rate: f64 = metrics.lines().find_map(|line| line.strip_prefix("ue_review_rate ")).unwrap().parse().unwrap();
    assert_eq!(rate, reviewed as f64 / 300.0, "{metrics}");
    assert_eq!(answer(server.get("/info")).1["rule"], json!({"kind": "budget", "share": 0.3}));
    assert!(answer(server.get("/openapi.json")).1["paths"]["/predict"]["post"].is_object());
    folder.refuses("serve model --risk 1% --port 0", "cannot be certified");
}

#[test]
fn what_is_refused_says_why() {
    let folder = Folder::trained();
    let server = Server::start(&folder, "model --api-key sesame");
    for (request, status, cause) in [
        (server.predict(json!("x".repeat(3 << 20))), 413, "limit of 2097152 bytes"),
        (server.predict(json!(vec!["a"; 1025])), 413, "limit of 1024"),
        (server.predict(json!([])), 422, "empty list"),
        (server.predict(json!(7)), 422, "must be a text"),
        (server.predict(json!([["a", "b"]])), 422, "single texts"),
        (server.predict(json!("")).body("{\"inputs\":".to_owned() + &"[".repeat(100_000)), 422, "recursion limit"),
    ] {
        let (got, body) = answer(request.bearer_auth("sesame"));
        assert!(got == status && body["error"].as_str().unwrap().contains(cause), "{got} {body}");
    }
    let unkeyed = [
        server.predict(json!("a")).bearer_auth("sesam"),
        server.get("/info"),
        server.get("/metrics"),
        server.get("/health"),
    ];
    assert_eq!(unkeyed.map(|request| answer(request).0), [401, 401, 401, 200]);
}

#[test]
fn a_full_queue_refuses_and_sigterm_finishes_what_was_accepted() {
    let folder = Folder::new();
    let mut server = Server::start(&folder, "base --method mc --max-queue 1024 --threads 1");
    thread::scope(|scope| {
        let slow = scope.spawn(|| answer(server.predict(json!(vec!["secret ".repeat(60); 1024]))));
        while !server.metrics().contains("ue_queued_texts 1024") {
            assert!(!slow.is_finished());
        }
        assert_eq!(answer(server.predict(json!("one more"))).0, 429);
        assert!(Command::new("sh").args(["-c", &format!("kill {}", server.process.id())]).status().unwrap().success());
        assert_eq!(slow.join().unwrap().1.as_array().unwrap().len(), 1024);
    });
    let mut log = String::new();
    server.log.read_to_string(&mut log).unwrap();
    assert!(server.process.wait().unwrap().success() && !log.contains("secret"));
}
