package report

import "headroom/internal/agent"

func (p *Printer) warningHeartbeat(s agent.Status) {
	const label = "warning ping"
	switch h := s.WarningHeartbeat; {
	case h == nil:
	case h.Withheld != "":
		p.Row(label, Yellow, "%s: withheld: %s", h.Host, h.Withheld)
	case h.LastError != "":
		p.Row(label, Red, "failed: %s", h.LastError)
	case !h.Armed:
		p.Row(label, Yellow, "%s has accepted none yet; %s", h.Host, h.Advice)
	default:
		p.Row(label, Plain, "%s: last %s, next %s", h.Host, When(h.LastPing, s.At), When(h.NextPing, s.At))
	}
}
