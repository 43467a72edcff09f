package fencepost

import (
	"bytes"
	"io"
	"mime/quotedprintable"
	"net"
	"net/textproto"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestSignUp(t *testing.T) {
	t.Parallel()
	ctx, s := testContext(t), server(t)
	relay := try(net.Listen("tcp", "127.0.0.1:0")).ok(t)
	defer relay.Close()
	mail := make(chan string, 1)
	go receiveMail(relay, mail)

	log := try(os.Create(filepath.Join(t.TempDir(), "log"))).ok(t)
	defer log.Close()
	node := exec.Command(s.Binary, "serve", "--listen", "127.0.0.1:0", "--database-url", s.DatabaseURL,
		"--smtp-url", "smtp://"+relay.Addr().String(), "--mail-from", "leases@example.test", "--public-url", "https://example.test")
	node.Stdout, node.Stderr = log, log
	noError(t, node.Start())
	defer func() { _, _ = node.Process.Kill(), node.Wait() }()
	var address [][]byte
	eventually(t, func() bool {
		address = regexp.MustCompile(`(http://127\.0\.0\.1:[1-9]\d*)\D`).FindSubmatch(try(os.ReadFile(log.Name())).ok(t))
		return address != nil
	})

	c := connect(t, Config{URL: string(address[1]), APIKey: " "})
	try(c.Usage(ctx)).fails(t, ErrConfiguration)
	noError(t, c.SignUp(ctx, requestID("")+"@example.test", "go"))
	eventually(t, func() bool { return len(mail) > 0 })
	project := try(c.ConfirmSignUp(ctx, regexp.MustCompile(`token=([\w-]+)`).FindStringSubmatch(<-mail)[1])).ok(t)
	equal(t, try(connect(t, Config{URL: s.URL, APIKey: project.APIKey}).Usage(ctx)).ok(t).Plan, "free")
}

// receiveMail is just enough of an SMTP server. It passes on the first mail with a token.
func receiveMail(relay net.Listener, mail chan<- string) {
	for {
		conn, err := relay.Accept()
		if err != nil {
			return
		}
		peer := textproto.NewConn(conn)
		_ = peer.PrintfLine("220 ready")
		for line, err := peer.ReadLine(); err == nil && line != "QUIT"; line, err = peer.ReadLine() {
			if line == "DATA" {
				_ = peer.PrintfLine("354 go on")
				text, _ := peer.ReadDotBytes()
				if strings.Contains(string(text), "quoted-printable") {
					text, _ = io.ReadAll(quotedprintable.NewReader(bytes.NewReader(text)))
				}
				if strings.Contains(string(text), "token=") && len(mail) == 0 {
					mail <- string(text)
				}
			}
			_ = peer.PrintfLine("250 ok")
		}
		conn.Close()
	}
}
