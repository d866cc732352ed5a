package models

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
)

// An address may hold a password, so no error of this file repeats one.

const urlForm = "postgres://user:password@host:5432/database"

var (
	otherScheme = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]+)://`)
	keywords    = regexp.MustCompile(`(^|\s)(host|user|password|dbname)\s*=`)
	// credentials is what is left of a URL whose start was mistyped.
	credentials = regexp.MustCompile(`^postgres(ql)?//|[^/\\]{2}:[^/\\]+@`)
	// strayAt is an @ after the host, which a password with a bare / ? or # leaves there.
	strayAt = regexp.MustCompile(`^[^/]*//[^/?#]*([/#][^?]*@|\?[^=]*@)`)
)

// IsShared reports whether an address is that of a PostgreSQL database, and not a file's path.
func IsShared(address string) bool {
	return strings.HasPrefix(address, "postgres:") || strings.HasPrefix(address, "postgresql:")
}

// CheckAddress refuses what is neither a path nor a PostgreSQL URL.
func CheckAddress(address string) error {
	switch scheme := otherScheme.FindStringSubmatch(address); {
	case IsShared(address):
		_, err := parseURL(address)
		return err
	case scheme != nil:
		return fmt.Errorf("the database is a %s:// URL: give the path of a SQLite file, or %s", scheme[1], urlForm)
	case keywords.MatchString(address) || credentials.MatchString(address) || strings.Contains(address, "://"):
		return errors.New("the database is neither a path nor a URL: for PostgreSQL write " + urlForm + ", with no quotes or spaces")
	}
	return nil
}

func parseURL(address string) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(address)
	if err != nil || !otherScheme.MatchString(address) || strayAt.MatchString(address) || strings.ContainsAny(config.Database+config.Host, "&=;") {
		return nil, errors.New("the database's URL cannot be read: write " + urlForm +
			"?option=value, percent-encode any of @ / ? # % in the password, and check the options and the files that they name")
	}
	return config, nil
}

// Name is an address that may be shown: a URL loses its password and options.
func Name(address string) string {
	if !IsShared(address) {
		return address
	}
	config, err := parseURL(address)
	if err != nil {
		return "postgres://"
	}
	return "postgres://" + config.User + "@" + net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))) + "/" + config.Database
}

func requireFile(address, otherwise string) error {
	if err := CheckAddress(address); err != nil || !IsShared(address) {
		return err
	}
	return fmt.Errorf("%s is a PostgreSQL database, and this works on a SQLite file: %s", Name(address), otherwise)
}
