"""The export formats. They are listed here, above the packages, because Codabench's belongs to `challenge`."""

from typing import TYPE_CHECKING

from twinshot.core.registry import Registry

if TYPE_CHECKING:
    from twinshot.dataset.exports.packing import ExportFormat

EXPORT_FORMATS: "Registry[ExportFormat]" = Registry(
    "format",
    {
        "folders": "twinshot.dataset.exports.folders:FOLDERS",
        "nh-haze": "twinshot.dataset.exports.folders:NH_HAZE",
        "udc": "twinshot.dataset.exports.udc:UDC",
        "basicsr": "twinshot.dataset.exports.basicsr:BASICSR",
        "huggingface": "twinshot.dataset.exports.huggingface:HUGGINGFACE",
        "codabench": "twinshot.challenge.codabench.bundle:CODABENCH",
    },
)
