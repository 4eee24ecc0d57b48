"""An Audit, for people to read."""

from tfrevive.wheel.audit import Audit
from tfrevive.wheel.fatbin import CUBIN, PTX


def audit_text(audit: Audit) -> str:
    contents = audit.subject.contents

    def counts(kind: int, prefix: str) -> str:
        found = contents.code.counts(kind).items()
        return ", ".join(f"{prefix}_{number}: {count}" for number, count in found) or "none"

    def guess(value: object) -> str:
        words = {None: "unknown", True: "yes", False: "no"}
        return f"{words[value] if value is None or type(value) is bool else value} (heuristic)"

    needs = {name: contents.newest(name) for name in ("GLIBC", "GLIBCXX", "CXXABI")}
    needs |= {"CUDA": contents.cuda, "cuDNN": contents.cudnn}
    rows = {
        "cubins": counts(CUBIN, "sm"),
        "PTX": counts(PTX, "compute"),
        "Python tag": contents.wheel.tag if contents.wheel else "none",
        "needs": ", ".join(f"{name} {number}" for name, number in needs.items() if number),
        "links": " ".join(contents.linked_cuda) or "no CUDA library",
        "lowest card": guess(contents.gate),
        "XLA": guess(contents.xla),
        "needs AVX": guess(contents.avx),
        "C++11 ABI": guess(contents.cxx11_abi),
    }
    table = (f"  {name:<12} {value}" for name, value in rows.items())
    verdict = f"{'PASS' if audit.ok else 'FAIL'}: {audit.verdict}"
    return "\n".join([str(contents.path), *table, *map(str, audit.findings), verdict])
