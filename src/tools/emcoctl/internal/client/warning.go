package client

import (
	"net/http"
	"regexp"
)

var (
	// A proxy may join several warnings with commas, and each may carry a date.
	warningValue = regexp.MustCompile(`(\d{3}) \S+ "((?:[^"\\]|\\.)*)"(?: "[^"]*")?`)
	quotedPair   = regexp.MustCompile(`\\(.)`)
)

// warnings returns the text of each warning with code 299 (RFC 7234). Other
// codes are remarks of caches, not of the server.
func warnings(header http.Header) []string {
	var texts []string
	for _, value := range header.Values("Warning") {
		for _, match := range warningValue.FindAllStringSubmatch(value, -1) {
			if match[1] == "299" {
				texts = append(texts, quotedPair.ReplaceAllString(match[2], "$1"))
			}
		}
	}
	return texts
}
