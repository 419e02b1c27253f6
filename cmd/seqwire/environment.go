package main

import (
	"cmp"
	"log/slog"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/alecthomas/kong"
)

// kubernetesVariable matches what Kubernetes sets in every pod for a service
// whose name starts with seqwire.
var kubernetesVariable = regexp.MustCompile(`_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT|PORT_\d+_(TCP|UDP|SCTP)(_\w+)?)$`)

// warnOfUnknownVariables names each SEQWIRE_ variable that no command reads. It
// never shows a value, which may be a password.
func warnOfUnknownVariables(log *slog.Logger, app *kong.Application, environment []string) {
	known := variablesOf(app.Node)
	for _, entry := range environment {
		name, _, _ := strings.Cut(entry, "=")
		upper := strings.ToUpper(name)
		if !strings.HasPrefix(upper, "SEQWIRE_") || slices.Contains(known, name) || isFromKubernetes(entry) {
			continue
		}
		nearest := slices.MinFunc(known, func(a, b string) int {
			return cmp.Compare(levenshtein.ComputeDistance(upper, a), levenshtein.ComputeDistance(upper, b))
		})
		log.Warn("ignoring an unknown variable", "name", name, "nearest", nearest)
	}
}

// isFromKubernetes leaves out a SEQWIRE_PORT that a person wrote, which has no URL.
func isFromKubernetes(entry string) bool {
	name, value, _ := strings.Cut(entry, "=")
	return kubernetesVariable.MatchString(name) && (name != "SEQWIRE_PORT" || strings.Contains(value, "://"))
}

func variablesOf(command *kong.Node) (names []string) {
	for _, flag := range command.Flags {
		names = append(names, flag.Envs...)
	}
	for _, child := range command.Children {
		names = append(names, variablesOf(child)...)
	}
	return names
}
