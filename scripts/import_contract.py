"""An import-linter contract: a package is used only through what its `__init__.py` exports."""

from importlinter import Contract, ContractCheck, output


def is_past_the_exports(importer, imported):
    package, *inside = imported.split(".")[1:] or [""]
    return bool(inside) and importer.split(".")[1:2] != [package]


class ThroughExports(Contract):
    def check(self, graph, verbose):
        found = [
            f"{importer} imports {imported}"
            for importer in sorted(graph.modules)
            for imported in sorted(graph.find_modules_directly_imported_by(importer))
            if is_past_the_exports(importer, imported)
        ]
        return ContractCheck(kept=not found, metadata={"imports": found})

    def render_broken_contract(self, check):
        for line in check.metadata["imports"]:
            output.print_error(line)
