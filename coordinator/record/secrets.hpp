#pragma once

#include "common/model/secret_mask.hpp"
#include "coordinator/record/events.hpp"

namespace coord {

/// The facts as a journal or a report may hold them. Any variable may be a secret, so only those on a list
/// keep their values. Of those that `asked` names, it keeps which patterns match, for a resumed run.
Facts storable(Facts facts, const EnvPatterns& asked = {});

/// In all its texts that come from a test or a machine.
void hide_secrets(const SecretMask& mask, Event& event);

}  // namespace coord
