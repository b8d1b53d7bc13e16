"""Croissant 1.0 metadata, which describes the records in export.json and the picture files."""

from typing import Any

from twinshot.core.pairs import Credit
from twinshot.dataset.exports.packing import Placement
from twinshot.dataset.exports.plan import ExportPlan

_TERMS = (
    "citeAs", "column", "equivalentProperty", "extract", "field", "fileObject", "fileProperty", "fileSet", "format",
    "includes", "isLiveDataset", "jsonPath", "key", "md5", "parentField", "path", "recordSet", "references", "regex",
    "repeated", "replace", "samplingRate", "separator", "source", "subField", "transform",
)  # fmt: skip
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
} | {term: f"cr:{term}" for term in _TERMS}
_CONTAINERS = {"mat": "application/x-matlab-data", "mdb": "application/x-lmdb", "parquet": "application/x-parquet"}
_COLUMNS = {
    "id": "The pair's name.",
    "scene": "Pairs of one scene share a split.",
    "track": "Empty if there is only one.",
    "split": "train, val or test.",
    "input": "The degraded picture's path.",
    "target": "The clean picture's path; empty while it is withheld.",
}


def croissant(plan: ExportPlan, pairs: list[Placement], index: str, checksums: dict[str, str]) -> dict[str, Any]:
    """`index` is the JSON file that lists the pairs. What the user did not state is left out, not made up."""
    release, options = plan.release, plan.options
    names = [name for each in pairs for name in (each.input, each.target) if name]
    files = [_file(index, "application/json", checksums)]
    files += [
        _file(name, kind, checksums) for name in sorted(checksums) if (kind := _CONTAINERS.get(name.rpartition(".")[2]))
    ]
    fields = [
        _field(f"pairs/{column}", "sc:Text", "fileObject", index, {"jsonPath": f"$.pairs[*].{column}"})
        | {"description": meaning}
        for column, meaning in _COLUMNS.items()
    ]
    records = [{"@type": "cr:RecordSet", "@id": "pairs", "name": "pairs", "key": {"@id": "pairs/id"}, "field": fields}]
    if patterns := sorted({_pattern(name) for name in names if name.endswith(".png")}):
        files.append(
            {"@type": "cr:FileSet", "@id": "png", "name": "png", "encodingFormat": "image/png", "includes": patterns}
        )
        fields = [
            _field("pictures/path", "sc:Text", "fileSet", "png", {"fileProperty": "fullpath"}),
            _field("pictures/image", "sc:ImageObject", "fileSet", "png", {"fileProperty": "content"}),
        ]
        records.append({"@type": "cr:RecordSet", "@id": "pictures", "name": "pictures", "field": fields})
    summary = ("Simulated data. " if release.simulated else "") + "Pairs of a degraded input and a clean target."
    stated = [release.licence, *(credit.licence for credit in release.credits.values())]
    licences = [licence for licence in dict.fromkeys(stated) if licence != Credit().licence] or [release.licence]
    metadata = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": release.name,
        "description": f"{summary} {release.recipe.description}".strip(),
        "version": release.version,
        "license": licences if licences[1:] else licences[0],
        "citeAs": "\n\n".join(credit.citation for credit in release.credits.values() if credit.citation),
        "isBasedOn": [
            {"@type": "sc:CreativeWork", "name": name, "license": credit.licence}
            | {key: text for key, text in (("url", credit.url), ("citation", credit.citation)) if text}
            for name, credit in release.credits.items()
        ],
        "url": options.url,
        "publisher" if release.credits else "creator": options.creator
        and {"@type": "sc:Organization", "name": options.creator},
        "datePublished": options.published and options.published.isoformat(),
        "distribution": files,
        "recordSet": records,
    }
    return {key: value for key, value in metadata.items() if value}


def _pattern(name: str) -> str:
    """For the pictures of one folder, or of one role. A bare *.png would also match the masks."""
    return name[: name.rfind("/") + 1] + "*.png" if "/" in name else "*" + name[name.rfind("_") :]


def _file(name: str, kind: str, checksums: dict[str, str]) -> dict[str, Any]:
    return {
        "@type": "cr:FileObject",
        "@id": name,
        "name": name,
        "contentUrl": name,
        "encodingFormat": kind,
        "sha256": checksums[name],
    }


def _field(name: str, kind: str, holder: str, source: str, extract: dict[str, str]) -> dict[str, Any]:
    return {
        "@type": "cr:Field",
        "@id": name,
        "name": name.partition("/")[2],
        "dataType": kind,
        "source": {holder: {"@id": source}, "extract": extract},
    }
