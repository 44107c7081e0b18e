package textfile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"emco/src/internal/textfile"
)

func TestDecodeGivesTheCleanText(t *testing.T) {
	const clean, windows = "a: café\nb: 🚀\n", "a: café\r\nb: 🚀\r\n"
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		text, err := unicode.UTF16(order, mark).NewEncoder().String(windows)
		require.NoError(t, err)
		return text
	}
	for name, saved := range map[string]string{
		"clean":             clean,
		"CRLF":              windows,
		"CR":                "a: café\rb: 🚀\r",
		"mark":              "\uFEFF" + clean,
		"joined with marks": "\uFEFFa: café\r\n\uFEFFb: 🚀\r\n",
		"UTF-16 LE":         utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16 BE":         utf16(unicode.BigEndian, unicode.UseBOM),
		"bare UTF-16 LE":    utf16(unicode.LittleEndian, unicode.IgnoreBOM),
		"bare UTF-16 BE":    utf16(unicode.BigEndian, unicode.IgnoreBOM),
	} {
		t.Run(name, func(t *testing.T) {
			text, err := textfile.Decode([]byte(saved))
			require.NoError(t, err)
			assert.Equal(t, clean, string(text))
		})
	}
}

func TestDecodeRefusesWhatItWouldHaveToGuess(t *testing.T) {
	for saved, want := range map[string]string{
		"a: 1\nb: caf\xe9\n":            "line 2: the text is not UTF-8",
		"ab\x00":                        "line 1: the text is not UTF-8",
		"\xff\xfea\x00\n\x00b":          "line 2: the UTF-16 text is damaged",
		"\xff\xfe\x00\xd8a\x00":         "line 1: the UTF-16 text is damaged",
		"\xff\xfe\x00\x00a\x00\x00\x00": "UTF-32",
	} {
		_, err := textfile.Decode([]byte(saved))
		assert.ErrorContains(t, err, want, "%q", saved)
	}
}

func TestDecodeAcceptsEmptyText(t *testing.T) {
	text, err := textfile.Decode(nil)
	require.NoError(t, err)
	assert.Empty(t, text)
}
