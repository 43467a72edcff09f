package fencepost

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

type schema struct {
	Ref        string `json:"$ref"`
	Type       any
	Enum       []string
	Items      *schema
	Properties map[string]*schema
	OneOf      []*schema
	AllOf      []*schema
}

// Each reply's type, by the name of its schema. The types inside them are reached from these.
var replyTypes = map[string]any{
	"Grant": Grant{}, "BatchGrant": BatchGrant{}, "Renewal": Renewal{}, "Renewals": renewals{},
	"Release": Release{}, "Releases": entries[ReleaseEntry]{}, "Saved": Saved{}, "Current": Current{},
	"CheckpointDropped": CheckpointDropped{}, "Revocation": Revocation{}, "Lease": LeaseRecord{},
	"LeasePage": LeasePage{}, "ResourceStatus": ResourceStatus{}, "ResourcePage": ResourcePage{},
	"Conflicts": Conflicts{}, "Policy": Policy{}, "RevokedKey": RevokedKey{}, "IssuedKey": IssuedKey{}, "KeyPage": KeyPage{},
	"Usage": Usage{}, "AuditPage": AuditPage{}, "SignupConfirmed": NewProject{}, "Refusal": refusal{},
	"Progress": Progress{}, "UsageBreakdown": UsageBreakdown{}, "Cleared": struct{}{}, "SignupAccepted": struct{}{},
	"Frozen": Frozen{}, "Unfrozen": Unfrozen{}, "Cancellation": Cancellation{},
}

var (
	operationsLeftOut = []string{
		// Probes are for load balancers, and the metrics are text for Prometheus.
		"health", "readiness", "metrics",
		// The DELETE form. Some gateways drop its body, so the SDK uses release_by_post.
		"release",
	}
	fieldsLeftOut = []string{
		// A status that never varies.
		"Grant.status", "BatchGrant.status", "Saved.status", "CheckpointDropped.status", "Current.status",
		"Frozen.status", "Unfrozen.status", "Cancellation.status",
		// These say nothing but that the call succeeded, so it returns only an error.
		"Cleared.status", "Cleared.resource", "SignupAccepted.status", "SignupAccepted.message",
		// Only a replayed acquire of an ended lease has these, and an error never carries a lease.
		"Refusal.lease_id", "Refusal.replayed",
	}
	// The entry embeds the single call's reply, and a call for many records no outcome.
	neverSent = []string{"ReleaseEntry.outcome", "ReleaseEntry.completion_recorded", "ReleaseEntry.available_at"}
	// These are built on other calls, or send nothing.
	notCalls = []string{"Hold", "HoldAny", "HoldAll", "Campaign", "Observe", "Usage", "RevokeKey", "CloseIdleConnections"}
)

type document struct {
	Paths      map[string]map[string]json.RawMessage
	Components struct{ Schemas map[string]*schema }
	// operations are by method and path, with "-" for each of the path's parameters.
	operations map[string]operation
	// missing collects the fields of replies that the SDK lacks.
	missing map[string]bool
}

type operation struct {
	OperationID string
	Parameters  []struct{ In, Name string }
	RequestBody message
	Responses   map[string]message
}

type message struct {
	Content map[string]struct{ Schema schema }
}

func (m message) schema() schema { return m.Content["application/json"].Schema }

func readDocument(t *testing.T) *document {
	d := &document{operations: map[string]operation{}, missing: map[string]bool{}}
	noError(t, json.Unmarshal(try(os.ReadFile("../../docs/openapi.json")).ok(t), d))
	for path, members := range d.Paths {
		var shared operation
		if text, found := members["parameters"]; found {
			noError(t, json.Unmarshal(text, &shared.Parameters))
			delete(members, "parameters")
		}
		path = regexp.MustCompile(`{\w+}`).ReplaceAllString(path, "-")
		for method, text := range members {
			var o operation
			noError(t, json.Unmarshal(text, &o))
			o.Parameters = append(o.Parameters, shared.Parameters...)
			d.operations[strings.ToUpper(method)+" "+path] = o
		}
	}
	return d
}

func onlyLeftOut(t *testing.T, missing, leftOut []string) {
	t.Helper()
	for _, name := range slices.Concat(missing, leftOut) {
		if !slices.Contains(leftOut, name) {
			t.Errorf("the SDK has no %s", name)
		} else if !slices.Contains(missing, name) {
			t.Errorf("%s is no longer left out", name)
		}
	}
}

func TestRequestsMatchTheOpenAPIDocument(t *testing.T) {
	d, sent := readDocument(t), fieldsSentByRoute(t)
	var missing []string
	for route, o := range d.operations {
		if sent[route] == nil {
			missing = append(missing, o.OperationID)
			continue
		}
		wanted := slices.Collect(maps.Keys(d.properties(o.RequestBody.schema())))
		for _, parameter := range o.Parameters {
			if parameter.In != "path" {
				wanted = append(wanted, parameter.Name)
			}
		}
		for _, name := range wanted {
			if sent[route][name] == nil {
				t.Errorf("the SDK cannot send %s(%s)", o.OperationID, name)
			}
		}
		delete(sent, route)
	}
	onlyLeftOut(t, missing, operationsLeftOut)
	for route := range sent {
		t.Errorf("the document has no %s", route)
	}
}

// fieldsSentByRoute calls each method with every option set, to see what it sends.
func fieldsSentByRoute(t *testing.T) map[string]map[string]any {
	var lock sync.Mutex
	sent := map[string]map[string]any{}
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		found := map[string]any{}
		_ = json.NewDecoder(r.Body).Decode(&found) // A GET or a DELETE has no body.
		for name, value := range r.URL.Query() {
			found[name] = value
		}
		lock.Lock()
		defer lock.Unlock()
		sent[r.Method+" "+strings.ReplaceAll(r.URL.Path, sampleText, "-")] = found
		http.Error(w, `{"status": "FORBIDDEN", "message": "noted"}`, http.StatusForbidden)
	}))
	defer node.Close()

	client := reflect.ValueOf(connect(t, Config{URL: node.URL, APIKey: "key"}))
	for i := range client.NumMethod() {
		if slices.Contains(notCalls, client.Type().Method(i).Name) {
			continue
		}
		method := client.Method(i)
		arguments := []reflect.Value{reflect.ValueOf(testContext(t))}
		for j := 1; j < method.Type().NumIn(); j++ {
			arguments = append(arguments, filled(method.Type().In(j)))
		}
		results := method.Call(arguments)
		err, _ := results[len(results)-1].Interface().(error)
		errorIs(t, err, ErrForbidden)
	}
	return sent
}

// sampleText has a space, so that a resource of this name goes in the query.
const sampleText = "a b"

// filled makes a value of which no part is zero.
func filled(kind reflect.Type) reflect.Value {
	value := reflect.New(kind).Elem()
	switch {
	case kind == reflect.TypeFor[time.Time]():
		return reflect.ValueOf(time.Now())
	case kind == reflect.TypeFor[json.RawMessage]():
		value.SetBytes([]byte("1"))
	case kind.Kind() == reflect.Pointer:
		value.Set(reflect.New(kind.Elem()))
		value.Elem().Set(filled(kind.Elem()))
	case kind.Kind() == reflect.Struct:
		for i := range kind.NumField() {
			value.Field(i).Set(filled(kind.Field(i).Type))
		}
	case kind.Kind() == reflect.Slice:
		return reflect.Append(value, filled(kind.Elem()))
	case kind.Kind() == reflect.Bool:
		value.SetBool(true)
	case value.CanInt() || value.CanUint():
		return reflect.ValueOf(time.Second).Convert(kind)
	default:
		return reflect.ValueOf(sampleText).Convert(kind)
	}
	return value
}

func TestEveryFieldOfARefusalIsCopiedToItsError(t *testing.T) {
	kind := reflect.TypeFor[refusal]()
	sent := filled(kind).Interface().(refusal)
	sent.Status = "REFUSED"
	body := try(json.Marshal(sent)).ok(t)
	err := reflect.ValueOf(*readRefusal("", &http.Response{StatusCode: http.StatusConflict}, body))
	for _, field := range reflect.VisibleFields(kind) {
		copied := err.FieldByName(strings.TrimSuffix(field.Name, "Seconds"))
		check(t, copied.IsValid() && !copied.IsZero(), field.Name)
	}
}

func TestRepliesMatchTheOpenAPIDocument(t *testing.T) {
	d := readDocument(t)
	reached := map[string]bool{}
	for _, o := range d.operations {
		if !slices.Contains(operationsLeftOut, o.OperationID) {
			for _, response := range o.Responses {
				reached[response.schema().name()] = true
			}
		}
	}
	equal(t, slices.Sorted(maps.Keys(reached)), slices.Sorted(maps.Keys(replyTypes)))
	for name, reply := range replyTypes {
		d.compare(t, name, d.Components.Schemas[name], reflect.TypeOf(reply), false)
	}
	onlyLeftOut(t, slices.Collect(maps.Keys(d.missing)), fieldsLeftOut)

	equal(t, d.Components.Schemas["Mode"].Enum, []string{string(Exclusive), string(Semaphore), string(Shared)})
	equal(t, d.Components.Schemas["Role"].Enum, []string{string(RoleReader), string(RoleWorker), string(RoleAdmin)})
	equal(t, d.Components.Schemas["Outcome"].Enum, []string{string(Completed), string(Failed)})
	equal(t, d.Components.Schemas["EndReason"].Enum, []string{string(ReasonExpired), string(ReasonReleased), string(ReasonRevoked)})
	for status := range kindByStatus {
		check(t, slices.Contains(d.Components.Schemas["Status"].Enum, status), status)
	}
}

func (s schema) name() string { return strings.TrimPrefix(s.Ref, "#/components/schemas/") }

func (s schema) is(kind string) bool {
	kinds, _ := s.Type.([]any)
	return s.Type == kind || slices.Contains(kinds, any(kind))
}

func (d *document) compare(t *testing.T, place string, s *schema, kind reflect.Type, quoted bool) {
	if kind.Kind() == reflect.Pointer {
		kind = kind.Elem()
	}
	fits := true
	switch {
	case s.OneOf != nil:
		for _, choice := range s.OneOf {
			if !choice.is("null") {
				d.compare(t, place, choice, kind, quoted)
			}
		}
	case s.name() == "FencingToken":
		fits = kind.Kind() == reflect.Int64 && quoted
	case s.name() == "Timestamp":
		fits = kind == reflect.TypeFor[time.Time]()
	case s.name() == "JsonText":
		fits = kind == reflect.TypeFor[json.RawMessage]()
	case s.Ref != "":
		d.compare(t, s.name(), d.Components.Schemas[s.name()], kind, quoted)
	case kind.Kind() == reflect.Struct:
		d.compareFields(t, place, s, kind)
	case kind.Kind() == reflect.Slice && s.is("array"):
		d.compare(t, place, s.Items, kind.Elem(), false)
	case s.is("integer"):
		fits = !quoted && (reflect.Zero(kind).CanInt() || reflect.Zero(kind).CanUint())
	default:
		fits = s.is("string") && kind.Kind() == reflect.String || s.is("boolean") && kind.Kind() == reflect.Bool
	}
	if !fits {
		t.Errorf("%s is a %v, which does not fit %+v", place, kind, *s)
	}
}

// properties are those of an object, with those of its parts.
func (d *document) properties(s schema) map[string]*schema {
	if s.Ref != "" {
		return d.properties(*d.Components.Schemas[s.name()])
	}
	found := map[string]*schema{}
	maps.Copy(found, s.Properties)
	for _, part := range slices.Concat(s.AllOf, s.OneOf) {
		maps.Copy(found, d.properties(*part))
	}
	return found
}

func (d *document) compareFields(t *testing.T, owner string, s *schema, kind reflect.Type) {
	properties := d.properties(*s)
	for _, field := range reflect.VisibleFields(kind) {
		if field.Anonymous || !field.IsExported() {
			continue
		}
		name, option, _ := strings.Cut(field.Tag.Get("json"), ",")
		if place := owner + "." + name; properties[name] != nil {
			d.compare(t, place, properties[name], field.Type, option == "string")
		} else if !slices.Contains(neverSent, place) {
			t.Errorf("the document has no %s", place)
		}
		delete(properties, name)
	}
	for name := range properties {
		d.missing[owner+"."+name] = true
	}
}
