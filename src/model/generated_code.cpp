// Lists a generated stage's ports, and checks its samples as the engine does a struct's.
#include "model/generated_code.hpp"

namespace headrace::detail::model {

void GeneratedCode::list_ports(PortLister& lister) const {
  for (const auto* ports : {&inputs, &outputs}) {
    for (const auto& [name, element] : *ports) {
      lister.port(ports == &inputs, u32(element.bytes), name.c_str());
      for (const Column& column : element.columns)
        lister.column(column.name.c_str(), column.dtype, u32(column.offset));
    }
  }
}

void GeneratedCode::flag_samples(const void* /*stage*/, const HostTeam& team, Call& call,
                                 const StageHeader& stage_header) const {
  for (u32 port = 0; port < inputs.size(); ++port) {
    const std::optional<Dtype> dtype = dtype_of(inputs[port].element);
    if (!dtype) continue;
    call.doubts |= with_any_type(*dtype, [&]<class T>(T /*sample*/) {
      return doubts_in<In<T>>(team, call, stage_header, port);
    });
  }
  note_doubts(team, call);
}

}  // namespace headrace::detail::model
