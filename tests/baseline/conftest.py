import pytest

from twinshot.baseline.models import create_model
from twinshot.baseline.pretrained import encoder_file
from twinshot.core.errors import TwinshotError
from twinshot.core.pairs import Pair
from twinshot.core.png import write_png

from support import encoded


@pytest.fixture
def pairs_from(tmp_path):
    """Writes (input, target) pairs of linear light, and returns them as `Pair`s with these splits."""

    def write(pairs, splits=None, stored=encoded):
        folder = tmp_path / f"pairs-{len(list(tmp_path.glob('pairs-*')))}"
        written = []
        for number, (pair, split) in enumerate(zip(pairs, splits or ["train"] * len(pairs), strict=True)):
            paths = [folder / f"{number}_{role}.png" for role in ("hazy", "GT")]
            for path, light in zip(paths, pair, strict=True):
                write_png(path, stored(light))
            written.append(Pair(str(number), *paths, str(number), "", split))
        return written

    return write


@pytest.fixture(scope="session")
def encoder_path():
    """The weights of DINOv2-small, which are downloaded once."""
    try:
        return encoder_file()
    except TwinshotError as error:
        pytest.skip(str(error))


@pytest.fixture
def model_named():
    """`create_model`, which skips the test if the model's encoder cannot be downloaded."""

    def create(name, **options):
        try:
            return create_model(name, **options)
        except TwinshotError as error:
            if "could not be downloaded" in str(error):
                pytest.skip(str(error))
            raise

    return create
