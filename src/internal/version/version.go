// Package version says which build of a program is running.
package version

import (
	"fmt"
	"runtime/debug"
	"strings"
)

// String describes this build in one line, from what the Go tool recorded.
func String() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "unknown"
	}
	return describe(info)
}

func describe(info *debug.BuildInfo) string {
	name := info.Main.Version
	if name == "" || name == "(devel)" {
		name = "devel"
	}
	var details []string
	for _, setting := range info.Settings {
		switch {
		case setting.Key == "vcs.revision":
			details = append(details, fmt.Sprintf("commit %.12s", setting.Value))
		case setting.Key == "vcs.modified" && setting.Value == "true":
			details = append(details, "modified")
		}
	}
	return fmt.Sprintf("%s (%s)", name, strings.Join(append(details, info.GoVersion), ", "))
}
