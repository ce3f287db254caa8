"""An ONNX graph that OpenVINO never finishes loading, since it folds the constant loop."""

ENDLESS = """g (float[1] x) => (float[1] y) {
    n = Constant<value = int64 {9000000000000}>()  c = Constant<value = bool {1}>()
    v = Constant<value = float[1] {1}>()
    endless = Loop(n, c, v)<body = b (int64 i, bool go, float[1] u) => (bool on, float[1] w) {
        on = Identity(go)  w = Neg(u) }>
    y = Add(x, endless) }"""
