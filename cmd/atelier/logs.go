package main

import (
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/pflag"
)

// logSettings say what a server logs, and in which form.
type logSettings struct{ level, format string }

var logLevels = map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}

func (l *logSettings) register(flags *pflag.FlagSet) {
	flags.StringVar(&l.level, "log-level", "info", "least `level` to log: error, warn, info, or debug for the start and end of each run and request")
	flags.StringVar(&l.format, "log-format", "text", "`form` of the log: text or json")
}

func (l *logSettings) check() error {
	l.level, l.format = strings.ToLower(l.level), strings.ToLower(l.format)
	if _, known := logLevels[l.level]; !known {
		return fmt.Errorf("--log-level is %q: give debug, info, warn or error", l.level)
	}
	if l.format != "text" && l.format != "json" {
		return fmt.Errorf("--log-format is %q: give text or json", l.format)
	}
	return nil
}

func (l *logSettings) logger(to io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: logLevels[l.level]}
	if l.format == "json" {
		return slog.New(slog.NewJSONHandler(to, options))
	}
	return slog.New(slog.NewTextHandler(to, options))
}
