"""A prompt in the editor: hover shows a chosen step, and the tensor view has the tokens."""

from support.networks.language import PROMPT, WORDS, decode, save_decoder


async def test_a_chosen_step_in_hover_and_in_the_tensor_view(editor, tmp_path):
    path = save_decoder(tmp_path, "stateful")
    tokens, scores = decode(path, 4)
    words = [f" {WORDS[token]}" for token in tokens]
    await editor.open(path)
    answer = await editor.run(prompt=PROMPT, steps=4, step=3)
    assert answer["generated"]["tokens"] == tokens
    hover = await editor.hover("logits")
    assert f'step 3 of 4, which gave `"{words[2]}"`' in hover
    assert f"max {scores[2].max():.4g}" in hover and "Over all steps" in hover

    async def picture(**options):
        position = editor.position(editor.text.index('name="weights0"'))
        query = {"position": {"line": position.line, "character": position.character}}
        return (await editor.execute("irlens.tensor", editor.uri, query | options))["picture"]

    prompt = [f" {word}" for word in PROMPT.split()]
    shown = await picture()
    assert (shown["rowTokens"], shown["columnTokens"]) == (words[1:2], prompt + words[:2])
    first = await picture(step=1)
    assert first["rowTokens"] == first["columnTokens"] == prompt
