package config

import "testing"

func TestASecretInTheFileItselfIsNoted(t *testing.T) {
	for text, want := range map[string]bool{
		"[heartbeat]\nurl = 'https://example.org/ping'":         true,
		"[heartbeat]\nurl_file = 'heartbeat.url'":               false,
		"[cache]\npassword = 'hush'":                            true,
		"[postgres]\ndsn = 'host=/run/postgresql'":              false,
		"[postgres]\ndsn = 'host=db password = hush'":           true,
		"[postgres]\ndsn = 'postgres://agent@db:5432/postgres'": false,
		"[postgres]\ndsn = 'postgres://agent:hush@db/postgres'": true,
	} {
		if c, err := Parse("agent.toml", text, WithoutSecrets); err != nil || c.HoldsSecret != want {
			t.Errorf("%s: want %t: %v", text, want, err)
		}
	}
}
