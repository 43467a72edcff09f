package fencepost

import (
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const maxAddresses = 16

var (
	// A comma that no scheme follows is part of a path.
	nextAddress  = regexp.MustCompile(`(?i)[,\s\pZ]+(https?://)`)
	addressShape = regexp.MustCompile(`(?i)^https?://[^@?#]+$`)
)

func isSeparator(r rune) bool { return r == ',' || unicode.IsSpace(r) }

// parseAddresses never quotes the text in an error, since it may be a key pasted in the wrong
// place.
func parseAddresses(text string) ([]*url.URL, error) {
	var addresses []*url.URL
	for rest := strings.TrimFunc(text, isSeparator); ; {
		part := rest
		next := nextAddress.FindStringSubmatchIndex(rest)
		if next != nil {
			part, rest = rest[:next[0]], rest[next[2]:]
		}
		address, ok := parseAddress(part)
		if !ok {
			advice := ""
			if strings.Contains(text, ",") {
				advice = ", and each address needs its own http:// or https://"
			}
			return nil, newError(ErrConfiguration, "the URL must look like https://host[:port], with no user or query%s: check FENCEPOST_URL or Config.URL", advice)
		}
		if !slices.ContainsFunc(addresses, func(seen *url.URL) bool { return *seen == *address }) {
			addresses = append(addresses, address)
		}
		if len(addresses) > maxAddresses {
			return nil, newError(ErrConfiguration, "the URL lists more than %d addresses: check FENCEPOST_URL or Config.URL", maxAddresses)
		}
		if next == nil {
			return addresses, nil
		}
	}
}

func parseAddress(text string) (*url.URL, bool) {
	address, err := url.Parse(strings.TrimRight(text, "/"))
	if err != nil || !addressShape.MatchString(text) || !hasValidHost(address) {
		return nil, false
	}
	address.Host = strings.ToLower(address.Host)
	return address, true
}

func hasValidHost(address *url.URL) bool {
	if port := address.Port(); port != "" {
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return false
		}
	}
	return address.Hostname() != "" && !strings.ContainsFunc(address.Host, isSeparator)
}

func isLoopback(address *url.URL) bool {
	host := strings.TrimSuffix(address.Hostname(), ".")
	ip, _ := netip.ParseAddr(host)
	return host == "localhost" || ip.IsLoopback()
}
