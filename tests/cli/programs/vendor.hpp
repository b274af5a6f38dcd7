#pragma once

// A closed library, with bugs on request.
struct Session;

extern "C" {
Session* vendor_open(bool on_gpu, bool leaks);
void vendor_process(bool leaks);
void vendor_close(Session* session);
void vendor_start_leaking_thread();
}
