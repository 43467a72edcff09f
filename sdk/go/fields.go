package fencepost

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"
)

// fields are a call's arguments, under the API's names. Those with a zero value are not sent.
type fields map[string]any

// always marks a value that is sent even if it is zero or nil.
type always struct{ value any }

// unlessNil has the caller's value sent unless it is nil. For such a value, 0, false and "" count.
func unlessNil(value any) any {
	if value == nil {
		return nil
	}
	return always{value}
}

// encode runs once for each call, so that every attempt sends the same bytes.
func (f fields) encode() (map[string]json.RawMessage, error) {
	encoded := make(map[string]json.RawMessage, len(f))
	for name, value := range f {
		var send bool
		var text string
		switch typed := value.(type) {
		case nil:
		case always:
			send, value = true, typed.value
		case string:
			send, text = typed != "", typed
		case []string:
			send, text = typed != nil, strings.Join(typed, " ")
		case bool:
			send = typed
		case int:
			send = typed != 0
		case *int64:
			send = typed != nil
		case time.Time:
			send = !typed.IsZero()
		case time.Duration:
			if typed > 0 && typed < time.Millisecond {
				return nil, invalid(name, "%s is %v: give a duration such as 30*time.Second", name, typed)
			}
			send, value = typed != 0, wholeSeconds(typed)
		default:
			send = true
		}
		if !send {
			continue
		}
		// JSON would replace the bad bytes, and so make another name.
		if !utf8.ValidString(text) {
			return nil, invalid(name, "%s is not valid UTF-8", name)
		}
		var err error
		if encoded[name], err = toJSON(name, value); err != nil {
			return nil, err
		}
	}
	return encoded, nil
}

// toJSON does not escape HTML, which would count against the server's limits on size.
func toJSON(field string, value any) (json.RawMessage, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, invalid(field, "%s cannot be sent as JSON: %v", field, err).causedBy(err)
	}
	return bytes.TrimSpace(buffer.Bytes()), nil
}

func isNull(value json.RawMessage) bool { return value == nil || string(value) == "null" }

// segment escapes the caller's text as one segment of a path.
func segment(field, text string) (string, error) {
	// Gateways resolve the dots, which would send the call to another route.
	if text == "" || text == "." || text == ".." {
		return "", invalid(field, `%s cannot be empty, "." or ".."`, field)
	}
	if !utf8.ValidString(text) {
		return "", invalid(field, "%s is not valid UTF-8", field)
	}
	return url.PathEscape(text), nil
}

// requestID returns the given id, or else a random UUID.
func requestID(given string) string {
	if given != "" {
		return given
	}
	var id [16]byte
	if _, err := rand.Read(id[:]); err != nil {
		panic(err) // As rand.Read itself does from Go 1.24 on.
	}
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

var uuidPunctuation = strings.NewReplacer("urn:uuid:", "", "-", "", "{", "", "}", "")

// uuidDigits is the same for every spelling of a UUID that the server takes.
func uuidDigits(id string) string {
	return uuidPunctuation.Replace(strings.ToLower(strings.TrimSpace(id)))
}
