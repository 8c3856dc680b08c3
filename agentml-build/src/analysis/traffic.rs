//! Who can send each event, and who waits for it.
