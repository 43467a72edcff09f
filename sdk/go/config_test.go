package fencepost

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestAddressesAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		" ,http://a:1/, HTTPS://B/x//\r\nhttp://a:1,": "[http://a:1 https://b/x]",
		"http://a/x,y http://[::1]:2":                 "[http://a/x,y http://[::1]:2]",
		"http://a/x y":                                "[http://a/x%20y]",
		strings.Repeat("http://a,", 20):               "[http://a]",
	} {
		equal(t, fmt.Sprint(try(parseAddresses(text)).ok(t)), want)
	}
	var tooMany string
	for port := range maxAddresses + 1 {
		tooMany += fmt.Sprintf("http://secret:%d ", port+1)
	}
	for _, text := range []string{
		tooMany, " ", ",", "secret", "secret:80", "http://secret,b", "http://secret b", "http://secret:80,b:80", "http://",
		"http://me:secret@a", "http://a?secret", "http://secret:99999", "ftp://secret", "http://a,http://secret#",
	} {
		message := try(New(Config{URL: text})).fails(t, ErrConfiguration).Message
		check(t, !strings.Contains(message, "secret") && strings.Contains(message, "its own") == strings.Contains(text, ","), message)
	}
}

func TestTheKeyIsNeverShown(t *testing.T) {
	message := try(New(Config{URL: "http://127.0.0.1:1", APIKey: "“secret”"})).fails(t, ErrConfiguration).Message
	client := connect(t, Config{URL: "http://127.0.0.1:1", APIKey: "secret"})
	printed := fmt.Sprintf("%s %+v %#v", message, client, client)
	check(t, !strings.Contains(printed, "secret"), printed)
}

// rerun runs the test in a process of its own, for variables that Go reads only once.
func rerun(t *testing.T, variables ...string) {
	t.Helper()
	command := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	command.Env = append(append(os.Environ(), "FENCEPOST_TEST_RERUN=1"), variables...)
	output, err := command.CombinedOutput()
	check(t, err == nil && strings.Contains(string(output), "--- PASS"), string(output))
}

func isRerun() bool { return os.Getenv("FENCEPOST_TEST_RERUN") != "" }

// remote is not on loopback, so the proxy variables apply. A direct call reaches the same server.
func remote(url string) string { return strings.Replace(url, "127.0.0.1", "0.0.0.0", 1) }

// No call is made, so the names are never looked up.
func TestOnlyLoopbackIgnoresTheProxyVariables(t *testing.T) {
	for address, direct := range map[string]bool{
		"http://LocalHost.": true, "http://127.1.2.3": true, "http://[::1]": true, "http://[::ffff:127.0.0.1]": true,
		"http://127.a.test": false, "http://localhost.a.test": false, "http://[fd00::1]": false,
	} {
		nodes := connect(t, Config{URL: "http://far.test," + address}).transport.nodes
		check(t, nodes[0].pooled.Proxy != nil && (nodes[1].pooled.Proxy == nil) == direct && (nodes[1].fresh.Proxy == nil) == direct, address)
	}
}

func TestAProxyThatWantsAPasswordIsReported(t *testing.T) {
	if !isRerun() {
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusProxyAuthRequired) }))
		defer proxy.Close()
		setting := "http://me:secret@" + proxy.Listener.Addr().String()
		rerun(t, "HTTP_PROXY="+setting, "HTTPS_PROXY="+setting)
		return
	}
	for _, scheme := range []string{"http", "https"} {
		url := strings.Replace(remote(server(t).URL), "http", scheme, 1)
		message := try(connect(t, Config{URL: url}).Usage(testContext(t))).fails(t, ErrConfiguration).Message
		check(t, strings.Contains(message, "password in the proxy variables") && !strings.Contains(message, "secret"), message)
	}
}

func TestAProxyVariableThatGoRejects(t *testing.T) {
	if !isRerun() {
		rerun(t, "REQUEST_METHOD=GET", "HTTP_PROXY="+strings.Replace(server(t).URL, "//", "//me:secret@", 1))
		return
	}
	message := try(connect(t, Config{URL: remote(server(t).URL)}).Usage(testContext(t))).fails(t, ErrConfiguration).Message
	check(t, strings.Contains(message, "HTTP_PROXY") && !strings.Contains(message, "secret"), message)
	try(connect(t, Config{}).Usage(testContext(t))).ok(t)
}

// For the proxy http://me:a@secret/b@host, net/http looks up "secret".
func TestAPasswordThatIsTakenForTheProxysHostIsNotShown(t *testing.T) {
	lookup := &net.OpError{Op: "dial", Err: &net.DNSError{Name: "secret", Err: "no such host"}}
	err := (&node{base: "http://far.test"}).noReply(testContext(t), &net.OpError{Op: "proxyconnect", Err: lookup}, false)
	printed := fmt.Sprint(err, errorIs(t, err, ErrUnreachable).Unwrap())
	check(t, strings.Contains(printed, "no such host") && !strings.Contains(printed, "secret"), printed)
}

func TestEachPeriodHasOneIDHoweverItIsSpelt(t *testing.T) {
	// It is already January 2 here.
	at := time.Date(2027, 1, 1, 16, 20, 59, 0, time.UTC).In(time.FixedZone("", 13*3600))
	for periods, want := range map[string]string{
		"minute,1m": "2027-01-01T16:20Z", "15m, 15 m": "2027-01-01T16:15Z/15m", "90m": "2027-01-01T15:30Z/90m",
		"hour,Hourly,1h,60m": "2027-01-01T16Z", "6h,6H,360m": "2027-01-01T11Z/6h",
		"day,DAILY": "2027-01-02", "week,weekly": "2026-W53", "month,monthly": "2027-01",
	} {
		for _, period := range strings.Split(periods, ",") {
			equal(t, try(RunIDFor(period, at)).ok(t), want)
		}
	}
	for _, period := range []string{"", "0m", "7m", "24h", "1d", "30s", "1.5h", "99999999999999999999h"} {
		try(RunIDFor(period, at)).fails(t, ErrInvalidRequest)
	}
}

func TestACapitalMIsRefusedWithBothMeanings(t *testing.T) {
	for period, minutes := range map[string]string{"1M": "1m", "15M": "15m", " 3 M\n": "3m"} {
		err := try(RunIDFor(period, time.Now())).fails(t, ErrInvalidRequest)
		equal(t, err.Field, "once_per")
		equal(t, err.Message, fmt.Sprintf("%q is not a period: M could mean minutes or months; write %s for minutes, or month", strings.TrimSpace(period), minutes))
	}
}

func TestRunIDsAreThoseOfTheOtherClients(t *testing.T) {
	table := try(os.ReadFile("../scenarios/periods.txt")).ok(t)
	for _, line := range regexp.MustCompile(`(?m)^[^#\n].*`).FindAllString(string(table), -1) {
		words := strings.Fields(line)
		t.Setenv("TZ", words[0])
		id, err := RunIDFor(words[1], try(time.Parse(time.RFC3339, words[2])).ok(t).Local())
		if errors.Is(err, ErrConfiguration) {
			id = "error"
		}
		check(t, id == words[3], line+" gave "+id)
	}
}
