//! Draws one node with its sockets and value fields, and collects the user's actions on it.

use eframe::egui::emath::TSTransform;
use eframe::egui::{
    Align, Align2, Color32, CornerRadius, FontId, Layout, Painter, Pos2, Rect, Response, StrokeKind, Ui, UiBuilder,
    Vec2, pos2, vec2,
};
use hearken::Problem;
use hearken::tools::{Inlet, InletSource, Node, NodeKind, Outlet, Socket};

use super::action::{Action, Endpoint, GraphEdit};
use super::layout::{self, HEADER_HEIGHT, ROW_HEIGHT};
use super::value_field::show_value_field;
use crate::theme::{self, BORDER, CARD, RED, TEXT, WEAK_TEXT};
use crate::widgets::add_hit_area;

const VALUE_FIELD_WIDTH: f32 = 70.0;
const SOCKET_HIT_SIZE: Vec2 = Vec2::splat(18.0);
const SOCKET_LABEL_OFFSET: Vec2 = vec2(10.0, 0.0);

/// Positions are in canvas coordinates.
pub struct NodeWidget<'a> {
    pub node: &'a Node,
    /// The top-left corner.
    pub position: Pos2,
    pub to_screen: TSTransform,
    pub documentation: &'a str,
    pub is_selected: bool,
    pub problem: Option<&'a Problem>,
}

impl NodeWidget<'_> {
    pub fn show(&self, ui: &mut Ui, actions: &mut Vec<Action>) {
        let screen_rect = self.to_screen * layout::get_node_rect(self.node, self.position);
        self.handle_body_input(ui, screen_rect, actions);
        self.paint_body(ui.painter(), screen_rect);
        for (index, outlet) in self.node.outlets.iter().enumerate() {
            self.show_outlet(ui, index, outlet, actions);
        }
        for (index, inlet) in self.node.inlets.iter().enumerate() {
            self.show_inlet(ui, index, inlet, actions);
        }
    }

    fn handle_body_input(&self, ui: &Ui, screen_rect: Rect, actions: &mut Vec<Action>) {
        let key = &self.node.key;
        let mut response = add_hit_area(ui, screen_rect, &format!("node {key}"));
        let tooltip = self.problem.map_or(self.documentation, |problem| &problem.message);
        if !tooltip.is_empty() {
            response = response.on_hover_text(tooltip);
        }
        if response.clicked() || response.drag_started() {
            actions.push(Action::SelectNode { key: key.clone() });
        }
        if response.dragged() {
            actions.push(Action::MoveNode { key: key.clone(), offset: response.drag_delta() / self.to_screen.scaling });
        }
        response.context_menu(|ui| {
            if ui.button("Delete").clicked() {
                actions.push(Action::Edit(GraphEdit::RemoveNode { key: key.clone() }));
            }
        });
    }

    fn paint_body(&self, painter: &Painter, screen_rect: Rect) {
        let border = match self.problem {
            Some(problem) => (2.0, theme::get_severity_color(problem.is_error)),
            None if self.is_selected => (2.0, TEXT),
            None => (1.0, BORDER),
        };
        painter.rect(screen_rect, 5.0, CARD, border, StrokeKind::Outside);

        let tint = self.node.outlets.first().map_or(WEAK_TEXT, |outlet| theme::get_port_color(&outlet.type_name));
        let tint_fraction = match self.node.kind {
            NodeKind::Expression => 0.12,
            NodeKind::Unit => 0.26,
            NodeKind::Input | NodeKind::Output => 0.5,
        };
        let zoom = self.to_screen.scaling;
        let header_rect = screen_rect.with_max_y(screen_rect.top() + HEADER_HEIGHT * zoom);
        let header_radius = CornerRadius { nw: 5, ne: 5, sw: 0, se: 0 };
        painter.rect_filled(header_rect, header_radius, CARD.lerp_to_gamma(tint, tint_fraction));
        painter.with_clip_rect(header_rect.shrink(2.0)).text(
            header_rect.left_center() + vec2(9.0 * zoom, 0.0),
            Align2::LEFT_CENTER,
            layout::format_title(self.node),
            self.get_scaled_font(13.0),
            TEXT,
        );
    }

    fn show_outlet(&self, ui: &Ui, index: usize, outlet: &Outlet, actions: &mut Vec<Action>) {
        let position = layout::get_outlet_position(self.node, self.position, index);
        if self.node.outlets.len() > 1 {
            self.paint_label(ui, position - SOCKET_LABEL_OFFSET, Align2::RIGHT_CENTER, &outlet.name, TEXT);
        }
        let accessible_name = format!("outlet {}.{}", self.node.key, outlet.name);
        if self.show_socket(ui, position, &outlet.type_name, true, &accessible_name).drag_started() {
            actions.push(Action::StartWire(Endpoint::Outlet(Socket::new(&self.node.key, index))));
        }
    }

    fn show_inlet(&self, ui: &mut Ui, index: usize, inlet: &Inlet, actions: &mut Vec<Action>) {
        let socket = Socket::new(&self.node.key, index);
        let qualified_name = format!("{}.{}", self.node.key, inlet.name);
        let position = layout::get_inlet_position(self.node, self.position, index);
        let row_end = pos2(layout::get_node_rect(self.node, self.position).right() - 5.0, position.y);

        let name_color = match inlet.source {
            InletSource::Missing => RED,
            InletSource::Default(_) => WEAK_TEXT,
            InletSource::Connection(_) | InletSource::Value(_) => TEXT,
        };
        self.paint_label(ui, position + SOCKET_LABEL_OFFSET, Align2::LEFT_CENTER, &inlet.name, name_color);
        if let Some(label) = layout::get_connection_label(inlet) {
            self.paint_label(ui, row_end, Align2::RIGHT_CENTER, label, WEAK_TEXT);
        }

        // The inlet of an input port is its default value, which cannot be connected.
        if self.node.kind != NodeKind::Input {
            let is_connected = inlet.connection().is_some();
            let response =
                self.show_socket(ui, position, &inlet.type_name, is_connected, &format!("inlet {qualified_name}"));
            if response.drag_started() {
                actions.push(Action::StartWire(Endpoint::Inlet(socket.clone())));
            }
            if response.secondary_clicked() {
                actions.push(Action::Edit(GraphEdit::Disconnect { inlet: socket.clone() }));
            }
        }

        let value_text = match &inlet.source {
            InletSource::Value(text) | InletSource::Default(text) if inlet.type_name != "trigger" => text,
            InletSource::Missing if inlet.type_name == "file" => "\"\"",
            _ => return,
        };
        let mut field_ui = self.create_field_ui(ui, &qualified_name, row_end);
        if matches!(inlet.source, InletSource::Default(_)) {
            field_ui.multiply_opacity(0.55);
        }
        if let Some((text, widget_id)) = show_value_field(&mut field_ui, &qualified_name, value_text) {
            actions.push(Action::Edit(GraphEdit::SetValue { inlet: socket, text, widget_id }));
        }
    }

    /// Creates a child UI that ends at `row_end`, with a style that is scaled by the zoom.
    fn create_field_ui(&self, ui: &mut Ui, id_salt: &str, row_end: Pos2) -> Ui {
        let top_left = row_end - vec2(VALUE_FIELD_WIDTH, ROW_HEIGHT / 2.0);
        let screen_rect = self.to_screen * Rect::from_min_size(top_left, vec2(VALUE_FIELD_WIDTH, ROW_HEIGHT));
        let builder =
            UiBuilder::new().id_salt(id_salt).max_rect(screen_rect).layout(Layout::right_to_left(Align::Center));
        let mut field_ui = ui.new_child(builder);
        let style = field_ui.style_mut();
        style.spacing.button_padding = vec2(4.0, 0.0) * self.to_screen.scaling;
        style.spacing.interact_size = vec2(44.0, 17.0) * self.to_screen.scaling;
        style.override_font_id = Some(self.get_scaled_font(12.0));
        field_ui
    }

    fn show_socket(
        &self,
        ui: &Ui,
        position: Pos2,
        type_name: &str,
        is_filled: bool,
        accessible_name: &str,
    ) -> Response {
        let response =
            add_hit_area(ui, self.to_screen * Rect::from_center_size(position, SOCKET_HIT_SIZE), accessible_name);
        let zoom = self.to_screen.scaling;
        let radius = if response.hovered() { 6.0 } else { 4.0 };
        let color = theme::get_port_color(type_name);
        let fill_color = if is_filled { color } else { CARD };
        ui.painter().circle(self.to_screen * position, radius * zoom, fill_color, (1.5 * zoom, color));
        response.on_hover_text(type_name)
    }

    fn paint_label(&self, ui: &Ui, position: Pos2, anchor: Align2, text: &str, color: Color32) {
        ui.painter().text(self.to_screen * position, anchor, text, self.get_scaled_font(12.0), color);
    }

    /// The size is rounded, since each distinct size takes space in the font atlas.
    fn get_scaled_font(&self, size: f32) -> FontId {
        FontId::proportional((size * self.to_screen.scaling).round().max(2.0))
    }
}
