package probe

import "strings"

// BootID tells this boot of the root's kernel from every other. It is empty if
// the root does not say.
func (p *Prober) BootID() string {
	text, _ := p.readFile("proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(text))
}
