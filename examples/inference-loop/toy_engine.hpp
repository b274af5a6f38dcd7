#pragma once

// A toy inference library, written for this example so that it can have a leak. The leak is not cuDNN's.
struct ToyEngine;

extern "C" {
ToyEngine* toy_engine_create(bool with_bug);
int toy_engine_infer(ToyEngine* engine);
void toy_engine_destroy(ToyEngine* engine);
}
