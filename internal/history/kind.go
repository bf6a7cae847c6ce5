package history

// Kind names something that happened. The names are stored, so they never change.
type Kind string

// The kinds of event. A feature may have others of its own.
const (
	Started        Kind = "started"
	Stopped        Kind = "stopped"
	Reloaded       Kind = "reloaded"
	Changed        Kind = "changed"
	IncidentBegan  Kind = "incident"
	PingAccepted   Kind = "ping_accepted"
	PingFailed     Kind = "ping_failed"
	PingWithheld   Kind = "ping_withheld"
	ReportAccepted Kind = "report_accepted"
	ReportFailed   Kind = "report_failed"
	Maintenance    Kind = "maintenance"
	Acknowledged   Kind = "acknowledged"
	ClockStepped   Kind = "clock_stepped"
	// SecondHeartbeat is the kind of all that one's events, so that none passes for an alarm.
	SecondHeartbeat Kind = "warning_heartbeat"
	// Held says who held memory at an incident, and Killed who held it before an OOM kill.
	Held   Kind = "held"
	Killed Kind = "killed"
	// NotRunning is never stored. A reader ends with it a history that no agent is adding to.
	NotRunning Kind = "not_running"
)

// The causes of PingFailed and ReportFailed.
const (
	NetworkCause  = "network"
	ReceiverCause = "receiver"
)
