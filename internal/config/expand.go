package config

import (
	"fmt"
	"os"
	"os/user"
	"strings"
)

// maxSubstitutions is Hadoop's limit. It ends cycles and bounds a value's growth.
const maxSubstitutions = 20

// expand replaces each ${name}, innermost first. Where Hadoop would leave an unknown
// one in place, and so make a folder called ${name}, this fails.
func (c *Config) expand(text string) (string, error) {
	for range maxSubstitutions + 1 {
		start, end := findVariable(text)
		if start < 0 {
			return strings.TrimSpace(text), nil
		}
		value, err := c.variable(text[start+2 : end])
		if err != nil {
			return "", fmt.Errorf("%s: %w", text[start:end+1], err)
		}
		text = text[:start] + value + text[end+1:]
	}
	return "", fmt.Errorf("more than %d variables to expand; does one refer to itself?", maxSubstitutions)
}

// findVariable returns where the first innermost ${name} has its $ and its }, or -1.
func findVariable(text string) (start, end int) {
	start = -1
	for i := range len(text) {
		if strings.HasPrefix(text[i:], "${") {
			start = i
		} else if text[i] == '}' && start >= 0 {
			return start, i
		}
	}
	return -1, -1
}

func (c *Config) variable(name string) (string, error) {
	if name, ok := strings.CutPrefix(name, "env."); ok {
		return environment(name)
	}
	if s, ok := c.settings[name]; ok {
		return s.value, nil
	}
	// What files written for HBase take from the JVM and from hbase-default.xml.
	switch name {
	case "hbase.tmp.dir":
		return "${java.io.tmpdir}/hbase-${user.name}", nil
	case "java.io.tmpdir":
		return os.TempDir(), nil
	case "user.home":
		return os.UserHomeDir()
	case "user.dir":
		return os.Getwd()
	case "user.name":
		u, err := user.Current()
		if err != nil {
			return "", err
		}
		return u.Username, nil
	}
	return "", fmt.Errorf("the key %s is not set", name)
}

// environment reads NAME, NAME-default or NAME:-default, as a shell does.
func environment(expression string) (string, error) {
	name, def, hasDefault := strings.Cut(expression, "-")
	name, emptyIsUnset := strings.CutSuffix(name, ":")
	if value, ok := os.LookupEnv(name); ok && (value != "" || !emptyIsUnset) {
		return value, nil
	}
	if !hasDefault {
		return "", fmt.Errorf("the environment variable %s is not set", name)
	}
	return def, nil
}
