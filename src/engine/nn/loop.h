// A program that runs once for each step of a sequence, and carries states from one to the next.
#pragma once

#include "nn/program.h"

namespace minnow {

// The body takes a step, the states, and the `constants`. It gives an output and the new states.
// At a step that is masked, the states and the last output stay as they are.
struct Loop {
  Program body;
  Tensor sequence;  // rows, steps, and the axes of one step
  Tensor mask;      // rows and steps
  std::vector<Tensor> states;
  ProgramArguments constants;
  bool backwards, returns_sequences;
};

// The outputs in the order that they are made, or only the last, and then the last states. Every
// step is written out on the tape.
std::vector<Tensor> run_loop(const Loop& loop);

}  // namespace minnow
