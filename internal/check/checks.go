package check

import "slices"

// check is one experiment, with the usual cause and cure of its failure.
type check struct {
	name        string
	play        func(*probe) string
	cause, cure string
}

// checks are run in this order. The kill is last, since the server may not come back.
var checks = []check{{
	"retry", plainRetry,
	"The key is ignored, or it is stored without the answer.",
	"Store the key and the answer in the transaction of the effect, and replay that answer.",
}, {
	"reordered-json", reorderedJSON,
	"Requests are compared byte for byte, so a client that encodes its retry anew seems to send another one.",
	"Look up by key alone, and compare a fingerprint of the parsed JSON.",
}, {
	"changed-payload", changedPayload,
	"The key is stored without a fingerprint of the request, or the fingerprint is part of the look-up.",
	"Store a fingerprint beside the key, and refuse with 422 when it differs.",
}, {
	"concurrent-twins", concurrentTwins,
	"The key is looked up first and stored later, so twins all miss it; or the losers get a final error.",
	"Claim the key by inserting it under a unique constraint. Let twins wait, or answer 409.",
}, {
	"lost-reply", lostReply,
	"The key is stored only once the answer has been delivered, or is dropped when the client goes away.",
	"Commit the key and the answer with the effect, before answering.",
}, {
	"hang-up", hangUp,
	"The key is claimed apart from the effect, so a request that breaks off leaves one without the other.",
	"Read the whole body first. Then claim the key in the transaction of the effect.",
}, {
	"late-first-attempt", lateFirstAttempt,
	"The key is looked up when the headers arrive, and not again when the write runs.",
	"Let a unique constraint on the key decide, in the transaction of the effect.",
}, {
	"other-caller", otherCaller,
	"All callers share one set of keys, so one can get another's answer or block their write.",
	"Store keys under the authenticated caller.",
}, {
	"stale-version", staleVersion,
	"The writing statement does not compare the version.",
	"Write with UPDATE … WHERE version = :expected, and refuse when no row changes.",
}, {
	"stale-retry", staleRetry,
	"The version is compared before the key is looked up, so a retry collides with its own success.",
	"Look up the key first and replay. Compare the version only for a new key.",
}, {
	"restart", restart,
	"Keys are kept in memory or apart from the effect, or the answer is sent before the commit.",
	"Commit the key and the effect in one durable transaction, and answer after it.",
}}

func (f *File) wanted() []check {
	return slices.DeleteFunc(slices.Clone(checks), func(c check) bool { return slices.Contains(f.Skip, c.name) })
}
