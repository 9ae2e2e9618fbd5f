// Package loopback tells the hosts that only this machine can reach.
package loopback

import (
	"net/netip"
	"strings"
)

// Host reports localhost or a loopback address. host has no port and no brackets.
func Host(host string) bool { return strings.EqualFold(host, "localhost") || Address(host) }

// Address reports a loopback address, which no resolver can make mean anything else.
func Address(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && address.IsLoopback()
}
