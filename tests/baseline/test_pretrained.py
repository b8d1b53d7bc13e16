import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import safetensors.torch
import torch

from twinshot.baseline.pretrained import encoder_file, load_encoder
from twinshot.core.errors import TwinshotError
from twinshot.core.vision import import_torchvision

from support import encoded, scene


def test_the_encoder_gives_the_tokens_of_transformers(encoder_path):
    import_torchvision()
    from transformers import Dinov2Config, Dinov2Model

    theirs = Dinov2Model.from_pretrained(
        encoder_path.parent, config=Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)
    )
    batch = torch.from_numpy(encoded(scene(1, (98, 70)))).permute(2, 0, 1)[None] / 255
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    with torch.no_grad():
        wanted = theirs((batch - mean) / deviation, output_hidden_states=True)
    ours = load_encoder(encoder_file(encoder_path.parent))
    torch.testing.assert_close(ours(batch), wanted.last_hidden_state, atol=1e-3, rtol=0)
    maps = [torch.nn.functional.layer_norm(wanted.hidden_states[depth][:, 1:], (384,)) for depth in (3, 6)]
    torch.testing.assert_close(
        ours.feature_maps(batch, (3, 6)), torch.cat(maps, 2).view(1, 5, 7, -1), atol=1e-3, rtol=0
    )


def test_a_picture_of_any_shape_has_an_embedding(encoder_path):
    vector = load_encoder(encoder_path).embed(encoded(scene(1))[:3])
    assert (vector.shape, np.linalg.norm(vector)) == ((384,), pytest.approx(1))


def test_a_wrong_folder_is_explained(tmp_path):
    with pytest.raises(TwinshotError, match=r"holds no model\.safetensors"):
        encoder_file(tmp_path)
    for content in (b"cut off", safetensors.torch.save({"weight": torch.zeros(1)})):
        (tmp_path / "model.safetensors").write_bytes(content)
        with pytest.raises(TwinshotError, match="is not DINOv2-small"):
            load_encoder(encoder_file(tmp_path))


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(TwinshotError, match=r"pip install \"\.\[pretrained\]\".*--encoder"):
        encoder_file()


def test_a_hub_that_refuses_is_explained(tmp_path):
    class Refusing(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_error(403)

        do_GET = do_HEAD

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path), "no_proxy": "*"}
        code = "from twinshot.baseline.pretrained import encoder_file; encoder_file()"
        done = subprocess.run([sys.executable, "-c", code], env=os.environ | hub, capture_output=True, text=True)
        server.shutdown()
    assert "TwinshotError: DINOv2-small (88 MB) could not be downloaded" in done.stderr.splitlines()[-1]
