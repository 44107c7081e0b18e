package etcd

import (
	"log/slog"
	"maps"
	"slices"

	"go.uber.org/zap/zapcore"
)

// firstStartNoise is logged as an error when etcd looks at its storage before
// the first commit to it. etcd tries again some seconds later.
const firstStartNoise = "cannot detect storage schema version: missing term information"

// errorLog passes the embedded server's errors to slog, and drops the rest.
type errorLog struct{ fields []zapcore.Field }

func (errorLog) Enabled(level zapcore.Level) bool { return level >= zapcore.ErrorLevel }

func (l errorLog) With(fields []zapcore.Field) zapcore.Core {
	return errorLog{slices.Concat(l.fields, fields)}
}

func (l errorLog) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if l.Enabled(entry.Level) {
		return checked.AddCore(entry, l)
	}
	return checked
}

func (l errorLog) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	object := zapcore.NewMapObjectEncoder()
	for _, field := range slices.Concat(l.fields, fields) {
		field.AddTo(object)
	}
	if object.Fields["error"] == firstStartNoise {
		return nil
	}
	log := slog.Default()
	for _, name := range slices.Sorted(maps.Keys(object.Fields)) {
		log = log.With(name, object.Fields[name])
	}
	log.Error("embedded etcd: " + entry.Message)
	return nil
}

func (errorLog) Sync() error { return nil }
