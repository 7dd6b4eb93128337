// Package frame encodes and decodes the frames of SMF, as docs/smf.md lays them
// out, for the server and the client alike. It knows nothing of conversations
// or of the broker, and leaves a message's body to package smfbody.
//
// To read, get a frame's length from [Size], and hand that many bytes to
// [Frame.Decode]. That is all for a TrMsg or a KeepAlive; any other frame's Body
// goes on to the Decode method of [ClientCtrl], [SMP] or [AssuredCtrl]. Those
// values can be reused. Their byte slices point into the input and their strings
// are copies. Decoding a TrMsg or a ClientAck allocates nothing, unless it
// carries an error.
//
// To write, call a message's Append method, which adds one whole frame.
//
// An empty string or slice, a false flag and an unset [Optional] all stand for
// a parameter that is absent.
//
// The layouts follow Solace's public Wireshark dissector. Nothing here was tested
// against a Solace broker or client library.
package frame
